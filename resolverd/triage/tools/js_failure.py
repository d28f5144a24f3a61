"""What a failed test has in common under Jest and Vitest: an error, and a stack."""

import re
from dataclasses import dataclass, field

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools.base import place_in

SCRIPT = r"\.(?:[cm]?[jt]sx?|vue|svelte)"
_FRAME = re.compile(
    r"(?:at (?:.*? \((?=.*\)$))?|[\u276f>] (?:(?![/.]|\w:)[^\s/\\]+ )*)"
    r"(?P<file>[^\s(].*?):(?P<line>\d{1,9}):(?P<column>\d{1,9})\)?$"
)
_COMPILED = re.compile(
    r"(?P<file>\S.*?):(?P<line>\d{1,9}):(?P<column>\d{1,9}) - error (?P<code>TS\d+): (?P<message>.*)"
)
# A file that does not parse is named by Babel, esbuild or Vite. The stack is then only theirs.
_UNPARSED = [
    re.compile(
        r"(?P<code>SyntaxError): (?P<file>\S.*?\.\w+): (?P<message>.*) \((?P<line>\d{1,9}):(?P<column>\d{1,9})\):?$"
    ),
    re.compile(r"(?P<file>\S.*?):(?P<line>\d{1,9}):(?P<column>\d{1,9}): ERROR: (?P<message>.*)"),
    re.compile(r"File: (?P<file>\S.*?):(?P<line>\d{1,9}):(?P<column>\d{1,9})$"),
]
_PREAMBLE = "Jest encountered an unexpected token"
_NOT_THE_PROJECTS = re.compile(r"node_modules|^node:|^internal/|<anonymous>")
_SOURCE = re.compile(r"(?:> )?\d* ?\|")
_TYPE = re.compile(r"((?:[A-Z]\w*)?(?:Error|Exception))(?: \[\w+\])?: ?(.*)")


@dataclass
class Failure:
    # The test's file and name.
    file: str | None
    test: str | None
    said: list[str] = field(default_factory=list)
    place: re.Match[str] | None = None
    _is_said: bool = False

    def feed(self, text: str) -> None:
        frame = _FRAME.match(text) or (None if self.said else _COMPILED.match(text))
        if not frame and not self.place:
            frame = next(filter(None, (each.match(text) for each in _UNPARSED)), None)
        if self.said[:1] == [_PREAMBLE] and _TYPE.match(text):  # A page of advice comes before the error.
            self.said, self._is_said = [text], True
        if frame and not self.place and not _NOT_THE_PROJECTS.search(frame["file"]):
            self.place = frame
        self._is_said = self._is_said or bool(frame or _SOURCE.match(text))
        if text and not self._is_said and len(self.said) < 8:
            self.said.append(text)

    def diagnostic(self, tool: str) -> Diagnostic:
        message, code, place = "\n".join(self.said) or "It failed.", None, self.place
        if place and "code" in place.re.groupindex:
            message, code = place["message"], place["code"]
        elif typed := _TYPE.match(message):
            code, message = typed[1], message[typed.start(2) :] or typed[1]
        if place and "message" in place.re.groupindex:
            message = place["message"]
        file, line, column = place_in(place)
        return Diagnostic(tool, message, file or self.file, line, column, code, test=self.test)
