"""The errors that need a person, each with what it takes to decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from resolverd.config.repos import Repo, Setup
from resolverd.errors import UsageError
from resolverd.operations.decisions import ACTIONS, change_of, obstacles
from resolverd.operations.details import summary_of
from resolverd.operations.error_rows import ErrorRow, Section, error_rows
from resolverd.operations.find import FoundReport, distinct_names, each_folder, find_report, listings_to_read
from resolverd.operations.report_index import ReportIndex, ReportRow, read_row
from resolverd.redact import redact
from resolverd.reports.report import short_key
from resolverd.state.ledger.ledger import Ledger


@dataclass(frozen=True)
class Listed:
    error: ErrorRow
    repo: Repo
    repo_name: str


@dataclass(frozen=True, kw_only=True)
class ToReview:
    found: FoundReport
    lead: ReportRow
    keys: Sequence[str]
    repo_name: str
    severity: str
    notes: str
    obstacles: Mapping[str, str]
    # Of the change that awaits a decision, if there is one.
    summary: str = ""
    proof: str = ""
    doubts: Sequence[str] = ()
    diff: str = ""

    def as_json(self) -> dict[str, Any]:
        advice, actions = self.lead.advice, [each for each in ACTIONS if each not in self.obstacles]
        own = {"keys": self.keys, "why": advice.why, "next_step": advice.next_step, "actions": actions}
        return summary_of(self.found) | own | {"doubts": self.doubts, "diff": self.diff or None}


def errors_to_review(setup: Setup, wanted: Sequence[str], problems: list[str]) -> list[Listed]:
    """Returns them in the order of the page, or only those with a report that is named."""
    repos = {repo.path: repo for repo, _ in each_folder(setup, listings_to_read(setup), problems)}
    errors = [
        each for each in error_rows(ReportIndex().rows(repos.values(), problems)) if each.section is Section.NEEDS_YOU
    ]
    named = {find_report(setup, name).key for name in wanted}
    if missing := named.difference(row.key for each in errors for row in each.reports):
        raise UsageError(f"{short_key(missing.pop())} needs no decision; `resolverd show` says how it stands")
    names = distinct_names(map(str, repos))
    chosen = (each for each in errors if not named or named.intersection(row.key for row in each.reports))
    return [Listed(each, repos[each.lead.repo], names[str(each.lead.repo)]) for each in chosen]


def read_again(listed: Listed, ledger: Ledger) -> ToReview | None:
    """Returns None if the error has been decided, or taken up again, since it was listed."""
    lead = listed.error.lead
    found = read_row(listed.repo, lead)
    if not found or (found.filed.report.status, found.filed.report.reason) != (lead.status, lead.reason):
        return None
    review = ToReview(
        found=found,
        lead=lead,
        keys=[row.key for row in listed.error.reports],
        repo_name=listed.repo_name,
        severity=listed.error.severity,
        notes=redact(found.filed.report.notes),
        obstacles=obstacles(found, ledger),
    )
    store, fix = change_of(found, ledger)
    if fix is None:
        return review
    return replace(review, summary=redact(fix.summary), proof=fix.how, doubts=fix.doubts, diff=store.diff() or "")
