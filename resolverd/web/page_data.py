"""The queue as the page lays it out. What needs a person comes first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resolverd.operations.report_index import ReportRow
from resolverd.reports.outcome import Reason
from resolverd.reports.report import SEVERITIES, Status
from resolverd.util.times import DAY, format_time

PAGE = 100
_GLANCE = 12
_TITLES = {
    "needs-you": "Needs you",
    "running": "Running",
    "waiting": "Waiting",
    "resolved": "Resolved",
    "closed": "Closed",
}
# A person has had their say on these, or there was nothing to mend.
_SETTLED = (Reason.CANCELLED, Reason.NOT_A_BUG)
# A fix that only wants a look is the best use of a minute.
_FIRST = (Reason.AWAITING_REVIEW, Reason.UNPROVEN)


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    title: str
    total: int
    lines: Sequence[ReportRow]
    has_more: bool


def sections(lines: Sequence[ReportRow], *, only: str, page: int) -> list[Section]:
    """With `only`, one section, a page at a time."""
    grouped: dict[str, list[ReportRow]] = {name: [] for name in _TITLES}
    for line in lines:
        grouped[_section_of(line)].append(line)
    start, size = ((page - 1) * PAGE, PAGE) if only in grouped else (0, _GLANCE)
    return [
        Section(
            name, _TITLES[name], len(group), sorted(group, key=_place)[start : start + size], len(group) > start + size
        )
        for name, group in grouped.items()
        if name == only or (only not in grouped and group)
    ]


def totals(lines: Sequence[ReportRow], now: float) -> dict[str, int]:
    names = list(map(_section_of, lines))
    lately = sum(line.status is Status.RESOLVED and now - line.changed_at < DAY for line in lines)
    return {
        "needs_you": names.count("needs-you"),
        "open": names.count("running") + names.count("waiting"),
        "resolved": lately,
    }


def _section_of(line: ReportRow) -> str:
    if line.status is Status.FAILED:
        return "closed" if line.reason in _SETTLED or line.path.startswith("resolved/") else "needs-you"
    return "resolved" if line.status is Status.RESOLVED else "waiting" if line.status is Status.PENDING else "running"


def _place(line: ReportRow) -> tuple[float, ...]:
    if not line.status.finished:
        return SEVERITIES.index(line.severity), line.filed_at
    if _section_of(line) == "needs-you":
        return line.reason not in _FIRST, SEVERITIES.index(line.severity), -line.changed_at
    return (-line.changed_at,)


@dataclass(frozen=True, slots=True)
class Columns:
    # Every day, with or without reports, so that a gap shows as one.
    days: list[tuple[str, int]]
    top: int


def by_day(counts: Mapping[str, int], days: int, now: float) -> Columns:
    names = [format_time(now - back * DAY)[:10] for back in reversed(range(days))]
    most = max((counts.get(name, 0) for name in names), default=0)
    step = 2 * 10 ** max(len(str(most)) - 2, 0)
    return Columns([(name, counts.get(name, 0)) for name in names], max(math.ceil(most / step), 1) * step)
