"""What the pages show: the queue's sections and totals."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.operations.report_index import ReportRow
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.outcome import Reason
from resolverd.reports.report import SEVERITIES, Status
from resolverd.util.times import DAY

# Rows of a section: on its own page, and among the other sections.
_PAGE_SIZE, _PREVIEW_SIZE = 100, 12
_TITLES = {
    "needs-you": "Needs you",
    "running": "Running",
    "waiting": "Waiting",
    "resolved": "Resolved",
    "closed": "Closed",
}
# Failures that need nobody: a person has decided, or there was nothing to mend.
_SETTLED = (Reason.CANCELLED, Reason.NOT_A_BUG)
# These come first, since a fix that only needs a review is the quickest to finish.
_FIRST = (Reason.AWAITING_REVIEW, Reason.UNPROVEN)


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    title: str
    total: int
    rows: Sequence[ReportRow]
    has_more: bool


def sections(rows: Sequence[ReportRow], *, only: str, page: int) -> list[Section]:
    """The queue's sections, with what needs a person first. With `only`, one section, a page at a time."""
    grouped: dict[str, list[ReportRow]] = {name: [] for name in _TITLES}
    for row in rows:
        grouped[_section_of(row)].append(row)
    start, size = ((page - 1) * _PAGE_SIZE, _PAGE_SIZE) if only in grouped else (0, _PREVIEW_SIZE)
    end = start + size
    return [
        Section(name, _TITLES[name], len(group), sorted(group, key=_sort_key)[start:end], len(group) > end)
        for name, group in grouped.items()
        if name == only or (only not in grouped and group)
    ]


def totals(rows: Sequence[ReportRow], now: float) -> dict[str, int]:
    names = list(map(_section_of, rows))
    lately = sum(row.status is Status.RESOLVED and now - row.changed_at < DAY for row in rows)
    return {
        "needs_you": names.count("needs-you"),
        "open": names.count("running") + names.count("waiting"),
        "resolved": lately,
    }


def _section_of(row: ReportRow) -> str:
    if row.status is Status.FAILED:
        return "closed" if row.reason in _SETTLED or row.path.startswith(f"{RESOLVED}/") else "needs-you"
    return "resolved" if row.status is Status.RESOLVED else "waiting" if row.status is Status.PENDING else "running"


def _sort_key(row: ReportRow) -> tuple[float, ...]:
    if not row.status.finished:
        return SEVERITIES.index(row.severity), row.filed_at
    if _section_of(row) == "needs-you":
        return row.reason not in _FIRST, SEVERITIES.index(row.severity), -row.changed_at
    return (-row.changed_at,)
