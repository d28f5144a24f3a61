"""Joins each heading with the rows around it, which may hold its message, its cause and its place."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from resolverd.triage.general.headings import Heading, Weight, headings_of
from resolverd.triage.general.places import FILE, LINE, PLACE, Place, announced, mentioned, place_of, pointed_at
from resolverd.triage.general.python import read_traceback
from resolverd.triage.general.rows import Row
from resolverd.triage.general.wording import is_aside, is_footer, is_warning
from resolverd.triage.model import UNKNOWN_TOOL

# Mocha, RSpec, PHPUnit, Jasmine, ExUnit and others number their failures.
_NUMBERED = re.compile(r"\d{1,4}\) (?P<test>\S.*)")
_PLACED = re.compile(rf"{PLACE}:(?: (?P<message>.*))?$")
_CAUSE = re.compile(r"Caused by: \S|---> |\[cause\]: ")
# After one of these comes the reason for a message that is only an outline.
_BECAUSE = re.compile(
    r"(?:Caused by:|Could not resolve dependency:|[\u2570\u251c`|][\u2500-][\u25b6>]|[Cc]ause:)\s*+(.*)"
)
_NEXT_ERROR = re.compile(r"(?i:error|warning|fatal)\b|\u00d7")
_OUTLINE = re.compile(
    r".*[:\u2501]$|Execution failed for task|A problem occurred|Could not (?:resolve all|determine the dep)"
)
_LABEL_ONLY = re.compile(
    r"(?:Error Message|Message|Stack Trace|Failure|Error|stack backtrace):$|Error Trace:|goroutine "
)
# A linter's row, under the name of its file.
_LISTED = re.compile(rf"{LINE}:(?P<column>\d{{1,9}}) ++(?:error|\u2716|\u00d7) ++(?P<message>.+)")
_OWN_LINE = re.compile(r"at |.{0,20}:")
_CARETS = re.compile(r"[\^~]++")
_CUT_START, _NO_ERROR = 12, "The log begins inside a stack trace, after its error."
_RULES = " \u2500\u2501"
# A line at least this long that stops in mid-sentence was wrapped.
_WRAPPED = 55
_FURTHEST, _LONGEST_STACK = 25, 400


@dataclass(frozen=True, slots=True)
class Block:
    # The index of its first row.
    at: int
    heading: Heading


def blocks_of(rows: Sequence[Row]) -> Iterator[Block]:
    return _Reader(rows).blocks()


class _Reader:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows, self._headings = rows, list(headings_of(rows))
        # Rows before this one belong to an earlier block.
        self._free = 0

    def blocks(self) -> Iterator[Block]:
        for at in range(len(self._rows)):
            if at >= self._free and (heading := self._read(at)):
                yield Block(at, heading)

    def _read(self, at: int) -> Heading | None:
        if traceback := read_traceback(self._rows, at):
            raised, self._free = traceback
            is_ignored = any(row.text.startswith("Exception ignored") for row in self._rows[max(at - 2, 0) : at])
            return None if is_ignored else raised
        heading = self._headings[at]
        if numbered := _NUMBERED.match(self._rows[at].text):
            test = self._failed_test(at, Heading(Weight.FAULT, "", test=numbered["test"].rstrip(_RULES)))
            return test if test.place else heading
        if heading and heading.test:
            return self._failed_test(at, heading)
        if listed := _LISTED.match(self._rows[at].text):
            return self._listed(at, listed)
        if heading and heading.weight >= Weight.COMPLAINT:
            return self._error(at, heading)
        if at and _CARETS.fullmatch(self._rows[at - 1].text) and (place := self._place_above(at)):
            # Node prints a thrown value that is no Error like this.
            return Heading(Weight.COMPLAINT, self._rows[at].text, place=place) if self._rows[at].text else None
        return heading or self._bare_stack(at)

    def _listed(self, at: int, listed: re.Match[str]) -> Heading:
        above = (row.text for row in reversed(self._rows[max(at - 200, 0) : at]))
        file = next((text for text in above if not text[:1].isdigit()), "")
        if not re.fullmatch(FILE, file):
            return Heading(Weight.LABELLED, listed[0])
        return Heading(Weight.FAULT, listed["message"], place=Place(file, int(listed["line"]), int(listed["column"])))

    def _bare_stack(self, at: int) -> Heading | None:
        """A stack whose error was cut off. One under a warning, or under any other words, is not that."""
        frame = pointed_at(self._rows[at].text) if at < _CUT_START else None
        if not frame or not frame.language or any(is_warning(row) for row in self._rows[:at]):
            return None
        return Heading(Weight.COMPLAINT, _NO_ERROR, frame.language, place=self._place_below(at - 1))

    def _error(self, at: int, heading: Heading) -> Heading:
        heading = replace(heading, message=self._message(at, heading))
        if heading.place:
            below = self._place_below(at) if heading.place.is_library else None
            return replace(heading, place=below) if below and not below.is_library else heading
        above, below = self._place_above(at), self._place_below(at)
        in_message = mentioned(heading.message)
        # Node names the line above the error, and has the column only in the stack.
        is_same = above and below and (above.file, above.line) == (below.file, below.line)
        places = [below if is_same else above, in_message, below]
        place = next((each for each in places if each and not each.is_library), None)
        language = (below and below.language) or UNKNOWN_TOOL
        heading = replace(heading, place=place, tool=language if heading.tool == UNKNOWN_TOOL else heading.tool)
        if self._free > at and (cause := self._cause(at)):
            return replace(cause, place=cause.place or place)
        return replace(heading, weight=Weight.FAULT) if place and heading.weight >= Weight.LOGGED else heading

    def _cause(self, at: int) -> Heading | None:
        """The innermost exception that the one at `at` wraps, which Java prints after the outer one's stack."""
        cause: Heading | None = None
        while self._free < len(self._rows) and _CAUSE.match(self._rows[self._free].text):
            at, self._free = self._free, self._free + 1
            place = self._place_below(at)
            if (heading := self._headings[at]) and heading.weight > Weight.FOOTER:
                own = place if place and not place.is_library else cause.place if cause else None
                cause = replace(
                    heading, weight=Weight.FAULT, place=own, tool=(place and place.language) or UNKNOWN_TOOL
                )
        return cause

    def _message(self, at: int, heading: Heading) -> str:
        """The heading's message, and the next rows for as long as it only leads up to them."""
        parts = [heading.message] if heading.message else []
        below = [row for row in self._rows[at + 1 : at + 18] if row.text]
        for row in (row for row in below if not _LABEL_ONLY.match(row.text)):
            if len(parts) > 3 or (parts and not _leads_to(parts[-1], row)):
                break
            if pointed_at(row.text) or _BECAUSE.match(row.text) or row.text.startswith("+ actual"):
                break
            if not is_aside(row) and not is_footer(row.text):
                parts.append(row.text.removeprefix(f"{heading.code} "))
        message = " ".join(part.rstrip(_RULES) for part in parts) or heading.code or self._rows[at].text
        following = itertools.takewhile(lambda row: not _NEXT_ERROR.match(row.text), below)
        return f"{message.rstrip(':.')}: {reason}" if (reason := _reason(list(following))) else message

    def _place_above(self, at: int) -> Place | None:
        """The place that is announced right above, or above a quotation of the source."""
        rows = [row for row in self._rows[max(at - 6, self._free) : at] if row.text]
        is_quoted = any(_CARETS.fullmatch(row.text) for row in rows[-1:]) or self._rows[at].text.startswith("^")
        return next(filter(None, (announced(row.text) for row in reversed(rows[-3 if is_quoted else -1 :]))), None)

    def _place_below(self, at: int) -> Place | None:
        """The first place below, outside libraries if there is one. The block then reaches to the last frame."""
        places: list[Place] = []
        last = at
        for index in range(at + 1, min(at + _LONGEST_STACK, len(self._rows))):
            row = self._rows[index]
            place = pointed_at(row.text)
            if place and not place.language and (places or self._announces(index)):
                break
            if place or re.match(r"at \S|\.\.\. \d++ (?:more|common)", row.text):
                places += [place] if place else []
                last, self._free = index, index + 1
            elif self._opens_a_block(index) or index - last > (2 if last > at else _FURTHEST):
                break
        return next((each for each in places if not each.is_library), places[0] if places else None)

    def _announces(self, at: int) -> bool:
        """Whether the place in this row is that of an error right under it."""
        below = self._headings[at + 1 : at + 2]
        return bool(announced(self._rows[at].text)) and any(each and each.weight >= Weight.LABELLED for each in below)

    def _opens_a_block(self, at: int) -> bool:
        heading, row = self._headings[at], self._rows[at]
        is_error = heading is not None and (heading.weight >= Weight.LABELLED or heading.weight is Weight.FOOTER)
        return is_error or is_warning(row) or bool(_NUMBERED.match(row.text))

    def _failed_test(self, at: int, test: Heading) -> Heading:
        """Reads on from a failed test's title to its error, or else to its first words and their place."""
        said: list[str] = []
        for index in range(at + 1, min(at + _FURTHEST, len(self._rows))):
            row, heading = self._rows[index], self._headings[index]
            if (heading and (heading.test or heading.weight is Weight.FOOTER)) or _NUMBERED.match(row.text):
                break
            heading = _logged_by_a_test(row) or heading
            if heading and heading.weight >= Weight.LABELLED and not row.text.startswith("Failure/Error"):
                self._free = max(self._free, index + 1)
                error = self._error(index, heading)
                tool = error.tool if test.tool == UNKNOWN_TOOL else test.tool
                name = " ".join([test.test or "", *(each[:-1] for each in said[:3] if each.endswith(":"))])
                return replace(error, weight=Weight.FAULT, tool=tool, test=name, place=test.place or error.place)
            if (place := pointed_at(row.text)) and not place.is_library and said:
                self._free = index + 1
                return replace(test, message=" ".join(said[:3]), place=test.place or place)
            if row.text and not place and not _LABEL_ONLY.match(row.text):
                said.append(row.text)
        if test.place:
            return replace(test, message=" ".join(said[:2]) or "It failed.")
        # `go test -v` prints the error above the title.
        for index in reversed(range(max(at - _FURTHEST, 0), at)):
            if self._rows[index].text.startswith(("===", "---")):
                break
            if test.tool == "go" and (logged := _logged_by_a_test(self._rows[index])):
                return replace(test, message=self._message(index, logged), place=logged.place)
        return replace(test, weight=Weight.LOGGED, message=self._rows[at].text)


def _logged_by_a_test(row: Row) -> Heading | None:
    placed = _PLACED.match(row.text)
    return (
        Heading(Weight.FAULT, placed["message"] or "", place=place) if placed and (place := place_of(placed)) else None
    )


def _leads_to(said: str, row: Row) -> bool:
    is_wrapped = len(said) > _WRAPPED and said[-1].isalpha() and row.text[0].islower() and not _OWN_LINE.match(row.text)
    return bool(_OUTLINE.match(said)) or is_wrapped


def _reason(rows: Sequence[Row]) -> str:
    """The last two causes that the rows give, since the very last is often only "No such file or directory"."""
    causes = [
        because[1] or after.text
        for row, after in itertools.pairwise([*rows, Row("", 0)])
        if (because := _BECAUSE.match(row.text)) and not _CAUSE.match(row.text)
    ]
    return ": ".join(each for each in causes[-2:] if each and not is_footer(each))
