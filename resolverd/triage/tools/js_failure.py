"""Reads one failed JavaScript test, under Jest, Vitest or node: its error, and the place from its stack."""

import re
from dataclasses import dataclass, field

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools.base import LINE_COL, place_in

SCRIPT = r"\.(?:[cm]?[jt]sx?|vue|svelte)"
_FRAME = re.compile(
    rf"(?:at (?:.*? \((?=.*\)$))?|[\u276f>] (?:(?![/.]|\w:)[^\s/\\]+ )*)(?P<file>[^\s(].*?):{LINE_COL}\)?$"
)
_COMPILED = re.compile(rf"(?P<file>\S.*?):{LINE_COL} - error (?P<code>TS\d+): (?P<message>.*)")
# A file that does not parse is named by Babel, esbuild or Vite. The stack is then only theirs.
_UNPARSED = [
    re.compile(rf"(?P<code>SyntaxError): (?P<file>\S.*?\.\w+): (?P<message>.*) \({LINE_COL}\):?$"),
    re.compile(rf"(?P<file>\S.*?):{LINE_COL}: ERROR: (?P<message>.*)"),
    re.compile(rf"File: (?P<file>\S.*?):{LINE_COL}$"),
]
_PREAMBLE = "Jest encountered an unexpected token"
_LIBRARY = re.compile(r"node_modules|^node:|^internal/|<anonymous>")
_SOURCE = re.compile(r"(?:> )?\d* ?\|")
_TYPE = re.compile(r"((?:[A-Z]\w*)?(?:Error|Exception))(?: \[\w+\])?: ?(.*)")


@dataclass
class Failure:
    # The test's file and name.
    file: str | None
    test: str | None
    # The error's message.
    lines: list[str] = field(default_factory=list)
    place: re.Match[str] | None = None
    _message_ended: bool = False

    def feed(self, text: str) -> None:
        frame = _FRAME.match(text) or (None if self.lines else _COMPILED.match(text))
        if not frame and not self.place:
            frame = next(filter(None, (each.match(text) for each in _UNPARSED)), None)
        if self.lines[:1] == [_PREAMBLE] and _TYPE.match(text):  # A page of advice comes before the error.
            self.lines, self._message_ended = [text], True
        if frame and not self.place and not _LIBRARY.search(frame["file"]):
            self.place = frame
        self._message_ended = self._message_ended or bool(frame or _SOURCE.match(text))
        if text and not self._message_ended and len(self.lines) < 8:
            self.lines.append(text)

    def diagnostic(self, tool: str) -> Diagnostic:
        message, code, place = "\n".join(self.lines) or "It failed.", None, self.place
        if place and "code" in place.re.groupindex:
            message, code = place["message"], place["code"]
        elif typed := _TYPE.match(message):
            code, message = typed[1], message[typed.start(2) :] or typed[1]
        if place and "message" in place.re.groupindex:
            message = place["message"]
        file, line, column = place_in(place)
        return Diagnostic(tool, message, file or self.file, line, column, code, test=self.test)
