"""Finds the lines that match a tool's trigger, and sends the following lines of their channel to its reader.

Most of a log is noise. It is passed over by searches for fixed text, and never split into lines.
"""

import functools
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

from resolverd.triage.paths import split_path
from resolverd.triage.prefixes import LONGEST_PREFIX, Channel, channel_of
from resolverd.triage.tools.base import END, Found, Hit, Line, Reader, Tool, Trigger

_LONGEST_LINE, _KEPT_END = 2000, 200
_LOOKBACK_CHARS, _LOOKBACK_LINES = 1 << 16, 300
# A reader is told that its channel has ended after so many lines of other channels, or when too many are open.
_MOST_IDLE_LINES, _MOST_CHANNELS = 2000, 32
# What follows one of these names a test, whatever it looks like.
_BEFORE_TEST_NAME = re.compile(r"[\u2713\u2714\u2715\u221a] |\.py::")


@dataclass(frozen=True, slots=True)
class _Rule:
    tool: Tool
    trigger: Trigger
    pattern: re.Pattern[str]


@dataclass(slots=True)
class _OpenReader:
    reader: Reader
    order: int
    prefix: str
    last_fed: int


class Scanner:
    def __init__(self, tools: Sequence[Tool], found: Callable[[int, Channel, str, Found], None]) -> None:
        # Earlier tools have the first claim to a line. `found` gets a block's order, channel, prefix and results.
        self._rules = [_Rule(tool, trigger, re.compile(trigger.pattern)) for tool in tools for trigger in tool.triggers]
        self._hints: dict[re.Pattern[str], list[int]] = {}
        for index, rule in enumerate(self._rules):
            for hint in rule.trigger.hints:
                self._hints.setdefault(re.compile(hint), []).append(index)
        self._found = found
        self._open: dict[Channel, _OpenReader] = {}
        self._text, self._lines_seen = "", 0
        self.unread: deque[str] = deque(maxlen=2000)

    def feed(self, piece: str) -> None:
        carried = self._text[-_LOOKBACK_CHARS:].partition("\n")[2] if len(self._text) > _LOOKBACK_CHARS else self._text
        text = self._text = carried + piece
        at, candidates = len(carried), self._candidates(len(carried))
        for start in (*sorted(candidates), len(text)):
            while self._open and at < start:
                at = self._read_line(at, ())
            self._skip(at, start)
            at = self._read_line(start, sorted(candidates[start])) if start < len(text) else start

    def drop_last_resorts(self) -> None:
        self._hints = {
            hint: rules for hint, rules in self._hints.items() if not self._rules[rules[0]].trigger.last_resort
        }

    def close(self) -> None:
        for channel in list(self._open):
            self._send(channel, END)

    def _candidates(self, start: int) -> dict[int, set[int]]:
        """The starts of the lines that hold a hint, and the rules to try on each."""
        text = self._text
        candidates: dict[int, set[int]] = {}
        for hint, rules in self._hints.items():
            # Searching for plain text is several times quicker, and most hints are in no given piece.
            at = text.find(_fixed_start(hint.pattern), start)
            while at >= 0 and (found := hint.search(text, at)):
                candidates.setdefault(text.rfind("\n", 0, found.start()) + 1, set()).update(rules)
                at = text.index("\n", found.start()) + 1
        return candidates

    def _skip(self, start: int, end: int) -> None:
        if start < end:
            lines = self._text[max(start, end - _LOOKBACK_CHARS) : end - 1].split("\n")
            self.unread.extend(lines if max(map(len, lines)) < _LONGEST_LINE else map(_clipped, lines))

    def _read_line(self, start: int, rules: Sequence[int]) -> int:
        end = self._text.index("\n", start)
        whole = self._text[start:end].rstrip()
        raw = _clipped(whole)
        self._lines_seen += 1
        rule = match = None
        for index in rules:
            rule = self._rules[index]
            match = rule.pattern.search(whole if rule.trigger.whole_line else raw)
            if match and match.start() < 2 * LONGEST_PREFIX and not _BEFORE_TEST_NAME.search(raw, 0, match.start()):
                break
            match = None
        if not (self._open and self._route(raw, rule.tool.name if rule and match else None)):
            if rule and match:
                self._begin(rule.trigger, match, raw, start, end)
            else:
                self.unread.append(raw)
        return end + 1

    def _route(self, raw: str, tool: str | None) -> bool:
        """Sends the line to the open channel with the longest matching prefix, and says whether its reader took it."""
        best, length = None, -1
        for channel, opened in list(self._open.items()):
            if (prefix := channel.match(raw)) and prefix.end() > length:
                best, length = channel, prefix.end()
            elif self._lines_seen - opened.last_fed > _MOST_IDLE_LINES:
                self._send(channel, END)
        if best is None or not self._send(best, line := _line(raw, length, tool)):
            return False
        if line.is_stray:
            self.unread.append(raw)
        return True

    def _send(self, channel: Channel, line: Line | None) -> bool:
        opened = self._open[channel]
        opened.last_fed = self._lines_seen
        try:
            opened.reader.send(line) if line else next(opened.reader)
        except StopIteration as ended:
            del self._open[channel]
            self._found(opened.order, channel, opened.prefix, ended.value)
            return False
        return True

    def _begin(self, trigger: Trigger, match: re.Match[str], raw: str, start: int, end: int) -> None:
        def neighbours() -> list[str]:
            return [*self._text[max(start - 2000, 0) : start].splitlines(), *self._text[end : end + 2000].splitlines()]

        prefix, file = raw[: match.start()], ""
        if trigger.follows_path:
            prefix, file = split_path(prefix, neighbours)
        if len(prefix) > LONGEST_PREFIX or (trigger.follows_path and not file):
            return
        prefix = prefix.rstrip()
        channel = channel_of(prefix, neighbours)
        read = trigger.read(Hit(match, _line(raw, len(prefix), None), file, lambda: self._earlier(channel, start)))
        if not isinstance(read, Generator):
            self._found(self._lines_seen, channel, prefix, read)
            return
        if channel in self._open or len(self._open) >= _MOST_CHANNELS:
            self._send(channel if channel in self._open else next(iter(self._open)), END)
        self._open[channel] = _OpenReader(read, self._lines_seen, prefix, self._lines_seen)
        self._send(channel, None)

    def _earlier(self, channel: Channel, end: int) -> Iterator[Line]:
        text, furthest = self._text, max(end - _LOOKBACK_CHARS, 0)
        for _ in range(_LOOKBACK_LINES):
            if end <= furthest:
                return
            start = text.rfind("\n", furthest, end - 1) + 1 or furthest
            raw, end = _clipped(text[start:end].rstrip()), start
            if prefix := channel.match(raw):
                yield _line(raw, prefix.end(), None)


@functools.cache
def _fixed_start(pattern: str) -> str:
    fixed = re.match(r"(?:(?:[^\\.^$*+?{}\[\]|()]|\\\W)(?![*?{]))*", pattern)
    return re.sub(r"\\(.)", r"\1", fixed[0] if fixed else "")


def _clipped(line: str) -> str:
    """A long line without its middle. The end stays, since that is where ESLint and mypy put the code."""
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - _KEPT_END]}…{line[-_KEPT_END:]}"


def _line(raw: str, prefix_length: int, tool: str | None) -> Line:
    text = raw[prefix_length:].lstrip()
    return Line(text, len(raw) - prefix_length - len(text), tool)
