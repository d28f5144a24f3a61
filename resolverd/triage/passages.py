"""Keeps the parts of a log that may tell why it failed: its end, and what surrounds the earlier signs of failure."""

import re

# Each begins with fixed text, which is what makes the search fast.
_LABELS = (r"Error\b", r"error(?::|\[| [A-Z]| code)", "ERR", "Exception", "Traceback", "panic", "fatal", "FA[IT]")
_PHRASES = ("not found\n", "undefined reference", "went wrong", " failing\n")
_SIGNS = [re.compile(each) for each in (*_LABELS, *_PHRASES)]
_MOST_CHARS, _MOST_LINES, _LONGEST_LINE = 1 << 18, 3000, 1000
_BEFORE, _AFTER = 600, 4000


class Passages:
    def __init__(self) -> None:
        self._earlier, self._end = "", ""

    def feed(self, piece: str, *, has_errors: bool) -> None:
        """Takes the next piece. Once a tool's reader has errors, the first signs are enough, and the search stops."""
        text = self._end + piece
        cut = text.rfind("\n", 0, max(len(text) - _MOST_CHARS, 0)) + 1
        if not (has_errors and self._earlier):
            self._keep_signs(text, cut)
        self._end = text[cut:]

    def lines(self) -> list[str]:
        """The kept lines in order, with an empty one wherever some were left out. Call it once, at the log's end."""
        *dropped, _ = end = self._end.rsplit("\n", _MOST_LINES)
        if len(end) > _MOST_LINES:
            self._keep_signs(self._end, len(dropped.pop(0)) + 1)
        return [line[:_LONGEST_LINE] for line in (*self._earlier.split("\n", _MOST_LINES)[:-1], *dropped)]

    def _keep_signs(self, text: str, end: int) -> None:
        if len(self._earlier) >= _MOST_CHARS:
            return
        at, ahead = 0, [sign.search(text, 0, end) for sign in _SIGNS]
        while len(self._earlier) < _MOST_CHARS and (ahead_of := [each.start() for each in ahead if each]):
            sign = min(ahead_of)
            start = max(text.rfind("\n", 0, max(sign - _BEFORE, 0)) + 1, at)
            stop = text.find("\n", sign + _AFTER, end) + 1 or end
            kept = (line[:_LONGEST_LINE] for line in text[start:stop].split("\n"))
            self._earlier += "\n" * (start > at) + "\n".join(kept)
            at = stop
            ahead = [each if each.start() >= at else each.re.search(text, at, end) for each in ahead if each]
