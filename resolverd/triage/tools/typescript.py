"""tsc: plain, pretty and -b."""

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools.base import Hit, Reader, Tool, ToolKind, Trigger, number

_HINTS = [r"TS\d{4,6}: "]
_FINDING = r"(?P<severity>error|warning) (?P<code>TS\d{4,6}): (?P<message>.*)"
_DOCS = "https://www.typescriptlang.org"
_PAGES = {
    "TS2307": "/docs/handbook/modules/reference.html",
    **dict.fromkeys(("TS7005", "TS7006", "TS7031", "TS7053"), "/tsconfig/#noImplicitAny"),
    **dict.fromkeys(("TS2531", "TS2532", "TS18047", "TS18048"), "/tsconfig/#strictNullChecks"),
    **dict.fromkeys(("TS2580", "TS2582", "TS2591", "TS2592", "TS2593", "TS2688"), "/tsconfig/#types"),
    "TS6133": "/tsconfig/#noUnusedLocals",
    "TS2564": "/tsconfig/#strictPropertyInitialization",
    "TS17004": "/tsconfig/#jsx",
}


def _read(hit: Hit) -> Reader:
    found = hit.match.groupdict()
    lines = [found["message"]]
    while (line := (yield)).text and line.indent > hit.line.indent + 1 and not line.tool and len(lines) < 20:
        lines.append(f"  {line.text}")
    place = hit.file or None, number(found.get("line")), number(found.get("column"))
    return [Diagnostic("tsc", "\n".join(lines), *place, found["code"], found["severity"])]


TOOL = Tool(
    name="tsc",
    kind=ToolKind.COMPILER,
    triggers=(
        Trigger(_HINTS, rf"\((?P<line>\d{{1,9}}),(?P<column>\d{{1,9}})\): {_FINDING}", _read, follows_path=True),
        Trigger(_HINTS, rf":(?P<line>\d{{1,9}}):(?P<column>\d{{1,9}})(?: -|:) {_FINDING}", _read, follows_path=True),
        Trigger(_HINTS, rf"(?<![^\s\]|]){_FINDING}", _read),
    ),
    front_page=f"{_DOCS}/docs/",
    page_of=lambda code: _DOCS + _PAGES[code] if code in _PAGES else None,
    check="npx tsc --noEmit",
)
