"""Chooses the failures that a dismissal clears. A fix that awaits review is cleared only if it is asked for."""

from collections.abc import Iterable

from resolverd.config.repos import Setup
from resolverd.errors import ResolverdError
from resolverd.operations.find import FoundReport, each_folder, listings_to_read
from resolverd.operations.report_index import ReportIndex, read_row
from resolverd.operations.row_filter import RowFilter
from resolverd.operations.same_error import duplicates_of, finish_each, open_reports_in
from resolverd.reports.notes import NextStep, Notes
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.report import Status, short_key
from resolverd.state.ledger.ledger import Ledger

DISMISSED = Outcome(
    notes=Notes(NextStep.SKIP, "a person dismissed this error."), reason=Reason.DISMISSED, decision="dismissed"
)


def why_not(status: Status, reason: str) -> str:
    if status is not Status.FAILED:
        return "it is resolved" if status is Status.RESOLVED else "it has not failed; cancel it instead"
    return "it is dismissed already" if reason == Reason.DISMISSED else ""


def covered(found: FoundReport) -> list[FoundReport]:
    """Returns the report, and its duplicates that have failed."""
    report = found.filed.report
    if why := why_not(report.status, report.reason):
        raise ResolverdError(f"{short_key(found.key)} cannot be dismissed: {why}")
    failed = (each for each in duplicates_of(found) if each.filed.report.status is Status.FAILED)
    return [found, *(each for each in failed if _may_clear(each.filed.report.reason, [report.reason]))]


def matching(setup: Setup, wanted: RowFilter, before: float, problems: list[str]) -> list[FoundReport]:
    repos = {repo.path: repo for repo, _ in each_folder(setup, listings_to_read(setup), problems)}
    rows = (row for row in ReportIndex().rows(repos.values(), problems) if not why_not(row.status, row.reason))
    chosen = (row for row in rows if _may_clear(row.reason, wanted.reason) and row.filed_at < before)
    found = ((row, read_row(repos[row.repo], row)) for row in chosen if wanted.matches(row))
    matched = [each for row, each in found if each and each.filed.report.reason == row.reason]
    return list({each.key: each for each in (*matched, *_waiting_for(matched))}.values())


def dismiss_each(reports: Iterable[FoundReport], ledger: Ledger) -> list[str]:
    return finish_each(reports, DISMISSED, ledger)


def _waiting_for(reports: Iterable[FoundReport]) -> list[FoundReport]:
    """Returns the duplicates that await the review of these reports' fixes, and would be left with none to review."""
    fixes = {each.key: each.repo for each in reports if each.filed.report.reason == Reason.AWAITING_REVIEW}
    others = (each for repo in {repo.path: repo for repo in fixes.values()}.values() for each in open_reports_in(repo))
    waiting = (each for each in others if each.filed.report.reason == Reason.AWAITING_REVIEW)
    return [each for each in waiting if str(each.filed.report.resolver.get("duplicate_of")) in fixes]


def _may_clear(reason: str, asked_for: Iterable[str]) -> bool:
    return reason != Reason.AWAITING_REVIEW or reason in asked_for
