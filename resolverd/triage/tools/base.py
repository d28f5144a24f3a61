"""What a tool's module provides."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from resolverd.triage.model import Diagnostic, Totals

LINE_COL = r"(?P<line>\d{1,9}):(?P<column>\d{1,9})"


@dataclass(slots=True)
class Line:
    """One line of a tool's output, without its prefix or its indentation."""

    text: str
    # Comparable only within a channel.
    indent: int
    # The name of the tool whose trigger it matches, if any.
    tool: str | None = None
    # Set by a reader that read on past this line without recognising it, so that it still counts as unread.
    is_stray: bool = False


# What a reader is sent when its channel has nothing more.
END = Line("", -1, "the end")


@dataclass(frozen=True, slots=True)
class Hit:
    """A line that matches a trigger."""

    match: re.Match[str]
    line: Line
    # For a trigger that follows a path.
    file: str
    # The channel's earlier lines, nearest first.
    earlier: Callable[[], Iterator[Line]]

    @property
    def text_above(self) -> str:
        return next(self.earlier(), END).text


@dataclass(frozen=True, slots=True)
class MonorepoPackage:
    """What a task runner says of a monorepo's package."""

    name: str
    dir: str | None = None
    # The channel's output is this package's from here on.
    begins: bool = False


@dataclass(frozen=True, slots=True)
class Repeat:
    """A failure under a test name that was listed already. Only the totals show whether it is another test."""

    diagnostic: Diagnostic


Found = Sequence[Diagnostic | Repeat | Totals | MonorepoPackage]
# A generator that is sent the channel's next lines until it returns. The last line sent does not count as read.
Reader = Generator[None, Line, Found]


@dataclass(frozen=True, slots=True)
class Trigger:
    """A kind of line that starts one of a tool's readers. What stands before the pattern's match is the prefix."""

    # Patterns that find candidates in the whole log. Each must begin with fixed text, which is what makes that fast.
    hints: Sequence[str]
    pattern: str
    read: Callable[[Hit], Reader | Found]
    follows_path: bool = False
    # Most lines are clipped first, which would spoil JSON.
    whole_line: bool = False
    # It matches so many lines that it is searched for only until another trigger has found something.
    last_resort: bool = False


class ToolKind(Enum):
    COMPILER = auto()
    TESTS = auto()
    TYPES = auto()
    LINTER = auto()
    # A running program or a package manager, which stops at its first error.
    PROGRAM = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    kind: ToolKind
    triggers: Sequence[Trigger]
    front_page: str | None = None
    page_of: Callable[[str], str | None] = lambda code: None
    # Commands that run it again, and that apply its own fixes.
    check: str | None = None
    fix: str | None = None


def number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def place_in(found: re.Match[str] | None) -> tuple[str | None, int | None, int | None]:
    return (found["file"], number(found["line"]), number(found["column"])) if found else (None, None, None)


def counts(text: str) -> dict[str, int]:
    """The numbers by word, from a closing line such as "3 failed, 2 passed, 1 error"."""
    return {word.removesuffix("s"): int(count) for count, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", text)}
