"""webpack, with ts-loader and fork-ts-checker."""

import re
from dataclasses import dataclass, field

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools import typescript
from resolverd.triage.tools.base import Hit, Reader, Tool, ToolKind, Trigger, place_in

_HEADER = re.compile(r"(?<![^\s\]|])(?P<severity>ERROR|WARNING)(?:\[(?P<code>\w{1,99})\])? in (?P<about>.*)")
_MODULE = re.compile(
    r"(?P<file>(?:\.{0,2}[/\\]|[A-Za-z]:[/\\]|[\w@.-]+[/\\])[^?]*?\.\w{1,9}|[\w.-]+\.\w{1,9}(?=[:(]\d))(?:\?\S*)?"
    r"(?: \(\S.*\))?(?: \+ \d+ modules)?(?:[ :(](?P<line>\d{1,9})[:,](?P<column>\d{1,9})[-\d:)]*)?$"
)
_TS_PLACE = re.compile(r"\[tsl\] (?:ERROR|WARNING) in (?P<file>.*)\((?P<line>\d{1,9}),(?P<column>\d{1,9})\)$")
_TS_MESSAGE = re.compile(r"(TS\d{4,6}): (.*)")
_FOOTER = re.compile(r"(?:\S+ \()?(?:webpack|Rspack) .{0,40}compiled|\d+ (?:errors?|warnings?) ha(?:ve|s) detailed")
# Any program may log "ERROR in" something, so the first block must be about a file or a thing of webpack's.
_WEBPACK_SUBJECT = (
    r"(?:\[\w{1,99}\] in | in (?:(?:[./]|\w:)[^\n]{0,300}\.[a-z]|\S{1,300}\.[a-z]|"
    r"(?:asset|entrypoint) size|webpack |configuration|Entry module"
    r"|Conflict|main\b|chunk |Module |Error: |\w{1,40}Plugin))"
)
_NO_MESSAGE = re.compile(r"(?:\S+ )?\d+:\d+[-\d:]*$|\[tsl\] |@ ")


@dataclass
class _Block:
    header: re.Match[str]
    body: list[str] = field(default_factory=list)


def _read(hit: Hit) -> Reader:
    blocks, quiet = [_Block(hit.match)], 0
    while True:
        line = yield
        if header := _HEADER.match(line.text):
            blocks.append(_Block(header))
            quiet = 0
        elif line.tool not in (None, "webpack", "unknown", "next") or _FOOTER.match(line.text) or quiet > 100:
            break
        else:
            quiet += 1
            blocks[-1].body += [line.text] if line.text and quiet < 12 else []
    # The rows under "ERROR in [eslint]" are ESLint's to read.
    return [_diagnostic(block) for block in blocks if not block.header["about"].startswith("[eslint]")]


def _diagnostic(block: _Block) -> Diagnostic:
    about, code = block.header["about"], block.header["code"]
    place = next(filter(None, map(_TS_PLACE.match, block.body)), None) or _MODULE.match(about)
    lines = [text for text in block.body if not _NO_MESSAGE.match(text)]
    if not place and (" " in about or not lines):
        lines.insert(0, about)
    if lines and (coded := _TS_MESSAGE.match(lines[0])):
        code, lines[0] = coded.groups()
    message = lines[0] if lines else about
    if lines and message.endswith(":"):
        message = " ".join(lines[: 3 if lines[1:2] == ["SyntaxError"] else 2])
    return Diagnostic("webpack", message, *place_in(place), code, block.header["severity"].lower())


TOOL = Tool(
    name="webpack",
    kind=ToolKind.COMPILER,
    triggers=(Trigger([f"ERROR{_WEBPACK_SUBJECT}", f"WARNING{_WEBPACK_SUBJECT}"], _HEADER.pattern, _read),),
    front_page="https://webpack.js.org/",
    page_of=lambda code: (
        (typescript.TOOL.page_of(code) or typescript.TOOL.front_page) if re.fullmatch(r"TS\d+", code) else None
    ),
    check="npx webpack",
)
