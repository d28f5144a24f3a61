"""ruff: full, concise, grouped, pylint, github, azure, JSON and `format --check`. flake8's lines read the same."""

import contextlib
import json
import re

from resolverd.triage.model import ERROR, Diagnostic
from resolverd.triage.tools.base import LINE_COL, Found, Hit, Reader, Tool, ToolKind, Trigger, number, place_in

_CODE = r"[A-Z]{1,5}\d{3,4}"
_NAME = r"[a-z]+(?:-[a-z0-9]+)+|unformatted"
_FINDING = (
    rf"(?:(?P<severity>error|warning)(?=\[))?\[?(?P<code>{_CODE}(?![:\w])|(?:{_NAME})(?=[:\]])|(?=SyntaxError: ))"
    r"\]?(?P<mark>:? ?\[\*\])?:? ?(?P<message>.*)"
)
_HEADER, _ROW = re.compile(_FINDING), re.compile(rf"(?<!\S)(?:cell \d+:)?{LINE_COL} +{_FINDING}")
_AFTER_PYTHON = r"(?:(?<=\.py)|(?<=\.pyi)|(?<=\.ipynb)|(?<=\.toml))"
_ARROW = rf"(?<!\S)--> (?P<file>.+?\.(?:pyi?|ipynb|toml))(?::cell \d+)?:{LINE_COL}$"
_AZURE = (
    r"##vso\[task.logissue type=(?P<severity>error|warning);sourcepath=(?P<file>[^;]+\.(?:pyi?|ipynb));"
    r"linenumber=(?P<line>\d{1,9});columnnumber=(?P<column>\d{1,9});(?:code=(?P<code>[\w-]+);)?\](?P<mark>)(?P<message>.*)"
)


def _diagnostic(file: str, place: re.Match[str], finding: re.Match[str]) -> Diagnostic:
    where = file, int(place["line"]), number(place["column"])
    code, fixable = finding["code"] or None, bool(finding["mark"]) or finding["code"] == "unformatted"
    message = finding["message"].partition("%0A")[0]
    return Diagnostic("ruff", message, *where, code, finding["severity"] or ERROR, fixable=fixable)


def _full(hit: Hit) -> Found:
    if header := _HEADER.match(hit.text_above):
        return [_diagnostic(hit.match["file"], hit.match, header)]
    return [Diagnostic("ruff", hit.text_above, *place_in(hit.match))]


def _one_line(hit: Hit) -> Found:
    return [_diagnostic(hit.file or hit.match["file"], hit.match, hit.match)]


def _grouped(hit: Hit) -> Reader:
    file, rows = hit.text_above, [hit.match]
    if not file.endswith((".py:", ".pyi:", ".ipynb:")):
        return []
    while row := _ROW.match((yield).text):
        rows.append(row)
    return [_diagnostic(file[:-1], row, row) for row in rows]


def _unformatted(hit: Hit) -> Found:
    return [Diagnostic("ruff", "File would be reformatted", hit.match["file"], fixable=True)]


def _json_lines(hit: Hit) -> Found:
    return _from_json(hit.match[0])


def _json(hit: Hit) -> Reader:
    lines = ["{", hit.line.text]
    while (line := (yield)).indent >= hit.line.indent and len(lines) < 1000:
        lines.append(line.text)
    return _from_json("".join([*lines, "}"]))


def _from_json(text: str) -> Found:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        each = json.loads(text)
        place = str(each["filename"]), int(each["location"]["row"]), int(each["location"]["column"])
        code, is_safe = str(each["code"]) if each["code"] else None, (each["fix"] or {}).get("applicability") == "safe"
        return [Diagnostic("ruff", str(each["message"]), *place, code, fixable=is_safe)]
    return []


TOOL = Tool(
    name="ruff",
    kind=ToolKind.LINTER,
    triggers=(
        Trigger(["--> "], _ARROW, _full),
        Trigger(
            [r"\.(?:pyi?|ipynb|toml):(?:\d+:|cell)"],
            rf"{_AFTER_PYTHON}(?::cell \d+)?:(?P<line>\d{{1,9}})(?::(?P<column>\d{{1,9}}): |: (?=\[)){_FINDING}",
            _one_line,
            follows_path=True,
        ),
        Trigger([rf":\d{{1,4}} +(?:{_CODE} |(?:{_NAME}): )"], _ROW.pattern, _grouped),
        Trigger([r"##vso\[task"], _AZURE, _one_line),
        Trigger(["Would reformat: "], r"Would reformat: (?P<file>.+)", _unformatted),
        Trigger([r'"cell":'], r'\{"cell":.*', _json_lines, whole_line=True),
        Trigger([r'"cell":'], r'"cell": \w+,$', _json),
    ),
    front_page="https://docs.astral.sh/ruff/",
    page_of=lambda code: (
        f"https://docs.astral.sh/ruff/rules/{code}/"
        if re.fullmatch(f"{_CODE}|{_NAME}", code) and code not in ("invalid-syntax", "unformatted")
        else None
    ),
    check="ruff check .",
    fix="ruff check --fix",
)
