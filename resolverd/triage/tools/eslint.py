"""ESLint: stylish, unix, compact, visualstudio and json, and the layout of `next lint`."""

import contextlib
import itertools
import json
import re

from resolverd.triage.model import ERROR, WARNING, Diagnostic
from resolverd.triage.tools.base import LINE_COL, Found, Hit, Reader, Tool, ToolKind, Trigger

_ROW = re.compile(rf"(?<![^\s\]|]){LINE_COL}\s+(?P<severity>error|warning|Error:|Warning:)\s+(?P<message>.*)")
_HINTS = [r"error(?<=\s\serror)\s", r"warning(?<=\s\swarning)\s"]
_NEXT_LINT_HINTS = [r"Error:(?<=\d  Error:)", r"Warning:(?<=\d  Warning:)"]
_FILE = re.compile(r"(?:(?:/|[A-Za-z]:[\\/]|\\\\|\./).*|\S+)\.\w{1,12}|<text>")
_RULE = re.compile(r"\s\s((?:@?[\w.-]+/){0,3}[a-z][\w-]*)$")
# The log only counts what --fix would mend, so the commonest such rules are listed here.
_FIXABLE = re.compile(
    r"semi|quotes|indent|curly|eol-last|comma-dangle|dot-notation|object-shorthand|arrow-(?:parens|body-style)"
    r"|prefer-(?:const|template|arrow-callback)|no-(?:var|extra-semi|trailing-spaces|multi-spaces|multiple-empty-lines)"
    r"|no-(?:else-return|useless-return|extra-boolean-cast)|[\w-]+-spacing|space-[\w-]+|prettier/prettier"
    r"|@stylistic/(?!max-len).+|(?:simple-import-sort|unused-imports)/(?!no-unused-vars).+|import(?:-x)?/order"
    r"|@typescript-eslint/(?:consistent-type-imports|no-inferrable-types|array-type|prefer-as-const)"
)


def _stylish(hit: Hit) -> Reader:
    above = (line.text for line in itertools.islice(hit.earlier(), 50))
    if not (file := next((text for text in above if _FILE.fullmatch(text)), None)):
        return []
    rows, strays = [(file, hit.match, hit.match["message"])], 0
    while True:
        line = yield
        if row := _ROW.match(line.text):
            rows.append((file, row, row["message"]))
            strays = 0
        elif line.tool or line.text.startswith(("\u2716 ", "\u00d7 ")) or (strays := strays + 1) > 40:
            return [_diagnostic(file, row, *_split_rule(text)) for file, row, text in rows]
        elif _FILE.fullmatch(line.text) and not _RULE.search(line.text):
            file = line.text
        elif not _RULE.search(rows[-1][2]) and (rule := _RULE.search(line.text)):
            # A message of several lines has its rule after the last.
            rows[-1] = (*rows[-1][:2], rows[-1][2] + rule[0])
        else:
            line.is_stray = True


def _split_rule(text: str) -> tuple[str, str | None]:
    return (text[: rule.start()].rstrip(), rule[1]) if (rule := _RULE.search(text)) else (text, None)


def _one_line(hit: Hit) -> Found:
    return [_diagnostic(hit.file, hit.match, hit.match["message"], hit.match["rule"])]


def _diagnostic(file: str, row: re.Match[str], message: str, rule: str | None) -> Diagnostic:
    # A remark on a whole file is printed at 0:0.
    line, column = (int(row["line"]), int(row["column"])) if int(row["line"]) else (None, None)
    severity, fixable = row["severity"].rstrip(":").lower(), bool(rule and _FIXABLE.fullmatch(rule))
    return Diagnostic("eslint", message, file, line, column, rule, severity, fixable=fixable)


def _json(hit: Hit) -> Found:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [
            Diagnostic(
                "eslint",
                str(each["message"]),
                str(result["filePath"]),
                int(each.get("line") or 0) or None,
                int(each.get("column") or 0) or None,
                code=str(each["ruleId"]) if each.get("ruleId") else None,
                severity=ERROR if each["severity"] == 2 else WARNING,
                fixable="fix" in each,
            )
            for result in json.loads(hit.match[0])
            for each in result["messages"]
        ]
    return []


def _page_of(rule: str) -> str | None:
    plugin, _, name = rule.rpartition("/")
    docs = {"": "https://eslint.org/docs/latest/rules/", "@typescript-eslint": "https://typescript-eslint.io/rules/"}
    return docs[plugin] + name if plugin in docs and re.fullmatch(r"[a-z0-9-]+", name) else None


TOOL = Tool(
    name="eslint",
    kind=ToolKind.LINTER,
    triggers=(
        Trigger([*_HINTS, *_NEXT_LINT_HINTS], _ROW.pattern, _stylish),
        Trigger(
            [r"\[(?:Error|Warning)[/\]]"],
            rf":{LINE_COL}: (?P<message>.*) \[(?P<severity>Error|Warning)(?:/(?P<rule>\S+))?\]$",
            _one_line,
            follows_path=True,
        ),
        Trigger(
            [r", col \d"],
            r": line (?P<line>\d{1,9}), col (?P<column>\d{1,9}), (?P<severity>Error|Warning) - "
            r"(?P<message>.*?)(?: \((?P<rule>[\w@/.-]+)\))?$",
            _one_line,
            follows_path=True,
        ),
        Trigger(
            [r"\): (?:error|warning) (?:[a-z@]\S* )?: "],
            r"\((?P<line>\d{1,9}),(?P<column>\d{1,9})\): (?P<severity>error|warning) "
            r"(?:(?P<rule>[a-z@]\S*) |(?=: Parsing error)): (?P<message>.*)",
            _one_line,
            follows_path=True,
        ),
        Trigger([r'\[\{"filePath":'], r'\[\{"filePath":.*', _json, whole_line=True),
    ),
    front_page="https://eslint.org/",
    page_of=_page_of,
    check="npx eslint .",
    fix="npx eslint --fix",
)
