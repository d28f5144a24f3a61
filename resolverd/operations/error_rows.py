"""One row for each error, as `list`, `review` and the page show them: with what needs a person first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from resolverd.operations.report_index import ReportRow
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.outcome import DECIDED, Reason
from resolverd.reports.report import SEVERITIES, Status

# Failures that need nobody: a person has decided, or there was nothing to mend.
_SETTLED = (*DECIDED, Reason.NOT_A_BUG)
# These have a change to look at, which is the quickest to decide.
_WITH_CHANGE = (Reason.AWAITING_REVIEW, Reason.UNPROVEN)


class Section(StrEnum):
    NEEDS_YOU = "needs-you"
    RUNNING = "running"
    WAITING = "waiting"
    RESOLVED = "resolved"
    CLOSED = "closed"


@dataclass(frozen=True, slots=True)
class ErrorRow:
    section: Section
    # The reports of one fault in one checkout that are in this section. The first stands for them all.
    reports: Sequence[ReportRow]

    @property
    def lead(self) -> ReportRow:
        return self.reports[0]

    @property
    def severity(self) -> str:
        return min((each.severity for each in self.reports), key=SEVERITIES.index)


def section_of(row: ReportRow) -> Section:
    if row.status is Status.FAILED:
        is_settled = row.reason in _SETTLED or row.path.startswith(f"{RESOLVED}/")
        return Section.CLOSED if is_settled else Section.NEEDS_YOU
    if row.status is Status.RESOLVED:
        return Section.RESOLVED
    return Section.RUNNING if row.is_running else Section.WAITING


def error_rows(rows: Iterable[ReportRow]) -> list[ErrorRow]:
    """Groups the reports by error, and orders the errors by section and then by how soon they need looking at."""
    faults: dict[tuple[object, ...], list[list[ReportRow]]] = {}
    for row in sorted(rows, key=lambda each: (each.reason not in _WITH_CHANGE, each.is_duplicate, -each.changed_at)):
        groups = faults.setdefault((row.repo, row.fingerprint, section_of(row)), [])
        if (group := next((each for each in groups if each[0].variant.agrees_with(row.variant)), None)) is None:
            groups.append(group := [])
        group.append(row)
    found = (ErrorRow(section_of(group[0]), group) for groups in faults.values() for group in groups)
    return sorted(found, key=_order)


def report_rows(rows: Iterable[ReportRow]) -> list[ErrorRow]:
    """Like `error_rows`, with each report on its own."""
    return sorted((ErrorRow(section_of(row), [row]) for row in rows), key=_order)


def _order(error: ErrorRow) -> tuple[float, ...]:
    place, lead = list(Section).index(error.section), error.lead
    if error.section in (Section.RESOLVED, Section.CLOSED):
        return place, -lead.changed_at
    if error.section is Section.NEEDS_YOU:
        return place, SEVERITIES.index(error.severity), lead.reason not in _WITH_CHANGE, -lead.changed_at
    return place, SEVERITIES.index(error.severity), min(each.filed_at for each in error.reports)
