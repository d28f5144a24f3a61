"""Any other tool that prints `file:line: message`, or the place under the message as rustc does."""

import re

from resolverd.triage.model import ERROR, UNKNOWN_TOOL, WARNING, Diagnostic
from resolverd.triage.paths import is_file
from resolverd.triage.tools.base import Found, Hit, Tool, ToolKind, Trigger, number

_LINE, _COLUMN = r"(?P<line>\d{1,9})", r"(?P<column>\d{1,9})"
_AFTER_A_NAME = r":(?<=[A-Za-z]:)"
_INLINE = rf"{_AFTER_A_NAME}{_LINE}(?::{_COLUMN})?(?:: | - (?=error|warning))(?P<message>.+)"
_SEVERITY = re.compile(r"(?i:(?:fatal )?(error|warning|note|info|hint|help))(?:\[(\w+)\]| ([A-Z]+\d+))?(?::| -) *(.*)")
# Maven, sbt and Kotlin put the severity before the place.
_WARNS = re.compile(r"(?i)(?:\[warn(?:ing)?\]|\bw:|\bwarning:) +$")
_CONTEXT = re.compile(r"in [\w<>.]+$|In |required from|\w+$|\s|\||$")


def is_doubtful(diagnostic: Diagnostic) -> bool:
    """Whether only its shape suggests a diagnostic: it has no column, code or severity."""
    return diagnostic.column is None and diagnostic.code is None and not _SEVERITY.match(diagnostic.message)


def _inline(hit: Hit) -> Found:
    before = hit.match.string[: hit.match.start() - len(hit.file)]
    return _diagnostic(hit.file, hit.match, hit.match["message"], WARNING if _WARNS.search(before) else ERROR)


def _arrow(hit: Hit) -> Found:
    above = hit.text_above
    return _diagnostic(hit.match["file"], hit.match, above) if _SEVERITY.match(above) else []


def _diagnostic(file: str, place: re.Match[str], message: str, usual: str = ERROR) -> Found:
    if not is_file(file) or _CONTEXT.match(message):
        return []
    severity, code = WARNING if re.match(r"\w*Warning: ", message) else usual, None
    if labelled := _SEVERITY.match(message):
        severity, code = labelled[1].lower(), labelled[2] or labelled[3]
        # The label stays where it is all that marks the line as a diagnostic.
        message = labelled[4] if code or place["column"] else message
    where = file, int(place["line"]), number(place["column"])
    return [Diagnostic(UNKNOWN_TOOL, message, *where, code, severity)] if severity in (ERROR, WARNING) else []


TOOL = Tool(
    name=UNKNOWN_TOOL,
    kind=ToolKind.COMPILER,
    triggers=(
        Trigger(
            [rf"{_AFTER_A_NAME}\d{{1,9}}(?::\d{{1,9}}(?:: | - )|: (?i:error|warn|fatal))"],
            _INLINE,
            _inline,
            follows_path=True,
        ),
        Trigger([rf"{_AFTER_A_NAME}\d{{1,9}}: "], _INLINE, _inline, follows_path=True, last_resort=True),
        Trigger(
            [r"\): (?:error|warning|fatal)"],
            rf"\({_LINE}(?:,{_COLUMN})?\): (?P<message>.+)",
            _inline,
            follows_path=True,
        ),
        Trigger(["--> "], rf"(?<!\S)--> (?P<file>.+):{_LINE}:{_COLUMN}$", _arrow),
    ),
)
