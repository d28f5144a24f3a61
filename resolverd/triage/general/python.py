"""Reads a Python traceback, whose frames come before its message."""

import re
from collections.abc import Sequence

from resolverd.triage.general.headings import Heading, Weight
from resolverd.triage.general.places import LINE, Place, place_of
from resolverd.triage.general.rows import Row
from resolverd.triage.general.wording import is_footer

_FRAME = re.compile(rf'File "(?P<file>[^"]++)", line {LINE}(?:, in .*)?$')
_RAISED = re.compile(r"(?P<code>(?:[\w<>]++\.)*+_?[A-Za-z]\w*+)(?:: ?(?P<message>.*)|$)")
_USUAL_TYPE = re.compile(r"[\w.]*(?:Error|Exception|Interrupt|Exit)(?::|$)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
# Python prints a statement of several lines in full, with carets under each.
_LONGEST_GAP = 30


def read_traceback(rows: Sequence[Row], start: int) -> tuple[Heading, int] | None:
    """The last exception of the chain whose first frame is at `start`, and the index of the row after it."""
    if not _FRAME.match(rows[start].text):
        return None
    frames: list[Place] = []
    read, last, margin = None, start, 0
    for at in range(start, len(rows)):
        row = rows[at]
        if frame := place_of(_FRAME.match(row.text), "python"):
            last, margin = at, row.indent
            frames.append(frame)
        elif at - last > _LONGEST_GAP:
            break
        elif frames and (raised := _RAISED.match(row.text)) and (row.indent < margin or _USUAL_TYPE.match(row.text)):
            place = _innermost(frames)
            # A chain's last exception may have only a library's frames.
            place = read[0].place if read and place.is_library and read[0].place else place
            weight = Weight.FOOTER if is_footer(raised["code"]) else Weight.FAULT
            read = Heading(weight, raised["message"] or "", "python", raised["code"], place), at + 1
            frames, last = [], at
            if not any(each.text.startswith(_CHAINED) for each in rows[at + 1 : at + 8]):
                return read
    if read or not frames:
        return read
    # The log was cut, or a fault handler dumped the frames.
    return Heading(
        Weight.COMPLAINT, "The traceback ends before its exception.", "python", None, _innermost(frames)
    ), last + 1


def _innermost(frames: list[Place]) -> Place:
    return next((each for each in reversed(frames) if not each.is_library), frames[-1])
