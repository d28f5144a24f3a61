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
_ITS_OWN = (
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
    said = [text for text in block.body if not _NO_MESSAGE.match(text)]
    if not place and (" " in about or not said):
        said.insert(0, about)
    if said and (coded := _TS_MESSAGE.match(said[0])):
        code, said[0] = coded.groups()
    message = (
        " ".join(said[: 3 if said[1:2] == ["SyntaxError"] else 2])
        if said and said[0].endswith(":")
        else next(iter(said), about)
    )
    return Diagnostic("webpack", message, *place_in(place), code, block.header["severity"].lower())


TOOL = Tool(
    name="webpack",
    kind=ToolKind.COMPILER,
    triggers=(Trigger([f"ERROR{_ITS_OWN}", f"WARNING{_ITS_OWN}"], _HEADER.pattern, _read),),
    front_page="https://webpack.js.org/",
    page_of=lambda code: (
        (typescript.TOOL.page_of(code) or typescript.TOOL.front_page) if re.fullmatch(r"TS\d+", code) else None
    ),
    check="npx webpack",
)
