"""One Python test's traceback, in any of pytest's --tb styles: the final exception, and its innermost frame."""

import re
from dataclasses import dataclass, field

from resolverd.triage.model import Diagnostic
from resolverd.triage.tools.base import Line

_TYPE = r"(?:[\w<>]+\.)*(?P<type>[A-Za-z_]\w*)"
_FRAME = re.compile(
    r"(?P<file>(?:[A-Za-z]:)?[^\s:>][^:]*?\.\w{1,9}|<[^<>]+>):(?P<line>\d{1,9})(?::(?: (?P<rest>.*))?)?$"
)
_NATIVE_FRAME = re.compile(r'(?:E +)?(?:\| +)?File "(?P<file>.+)", line (?P<line>\d{1,9})(?:, in |$)')
_RAISED = re.compile(rf"{_TYPE}(?:: ?(?P<message>.*)|$)")


def read_exception(text: str) -> tuple[str | None, str]:
    """An exception's type and message. pytest drops the type from a bare `assert`."""
    if text.startswith("assert "):
        return "AssertionError", text
    if re.match(r"fixture '.*' not found", text):
        return "FixtureLookupError", text
    raised = _RAISED.match(text)
    return (raised["type"], raised["message"] or text) if raised and raised["type"] != text.lower() else (None, text)


@dataclass
class Traceback:
    title: str
    file: str | None = None
    line: int | None = None
    named_type: str | None = None
    # The exception's message.
    lines: list[str] = field(default_factory=list)
    _in_error: bool = False
    _is_native: bool = False
    _is_complete: bool = False

    def feed(self, line: Line, margin: int) -> None:
        text, at_margin = line.text, line.indent <= margin + 1
        is_error = at_margin and (text == "E" or text.startswith("E  "))
        if self._is_complete:
            return
        if is_error:
            self._feed_error(text)
        elif native := _NATIVE_FRAME.match(text):
            self.file, self.line, self.lines, self._is_native = native["file"], int(native["line"]), [], True
        elif text.startswith("+-+-"):  # The members of an exception group follow.
            self._is_complete = True
        elif self._is_native and (at_margin or re.match(r"\| \S", text)):
            self.lines += [text.removeprefix("| ")] if text and len(self.lines) < 8 else []
        elif at_margin and (frame := _FRAME.match(text)):
            self.file, self.line = frame["file"], int(frame["line"])
            self.named_type = frame["rest"] if (frame["rest"] or "").isidentifier() else None
        elif text.startswith("[XPASS"):
            self.lines = [text]
        self._in_error = is_error

    def _feed_error(self, text: str) -> None:
        if not self._in_error:
            self.lines = []
        # A SyntaxError begins with the place and the source, and only then says what it is.
        if not self.lines and (native := _NATIVE_FRAME.match(text)):
            self.file, self.line, self.lines = native["file"], int(native["line"]), [""]
            self._is_native = True
        elif self.lines == [""]:
            self.lines = [text[1:].strip()] if re.match(r"E +\w+Error: ", text) else self.lines
            self._is_complete = self.lines != [""] and self.title.startswith("ERROR collecting")
        elif len(self.lines) < 8 and text != "E":
            self.lines.append(text[1:].strip())

    def diagnostic(self, tool: str) -> Diagnostic:
        kind, first = read_exception(self.lines[0]) if self.lines else (None, "")
        message = "\n".join([first, *self.lines[1:]]) or self.named_type or self.title
        return Diagnostic(tool, message, self.file, self.line, code=self.named_type or kind, test=self.title)
