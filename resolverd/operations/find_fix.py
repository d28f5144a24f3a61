"""Finds the landed fix that an ID stands for: a report's own or its leader's, even if the report was deleted."""

import os
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.builtin_playbooks import CHECKUP
from resolverd.config.repos import Repo, Setup
from resolverd.errors import ResolverdError, UsageError
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.records import FixStore
from resolverd.operations.find import (
    FoundReport,
    NotFoundError,
    find_report,
    follow_moves,
    listings_to_read,
    names_of,
    reports_in,
)
from resolverd.reports.report import Status
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line


@dataclass(frozen=True, slots=True)
class LandedFix:
    repo: Repo
    # Of the report that it was made for.
    key: str
    error_id: str


def find_fix(setup: Setup, ledger: Ledger, wanted: str) -> LandedFix:
    """Looks among the reports, then among those that only the ledger remembers. A whole name beats the start of one."""
    follow_moves(setup, ledger)
    try:
        found = find_report(setup, wanted)
    except NotFoundError:
        if fix := _remembered(setup, ledger, wanted, whole=True) or _remembered(setup, ledger, wanted, whole=False):
            return fix
        raise
    fix = None if wanted in names_of(found) else _remembered(setup, ledger, wanted, whole=True)
    return fix or require_fix(found, ledger)


def require_fix(found: FoundReport, ledger: Ledger) -> LandedFix:
    if fix := fix_of(found, ledger):
        return fix
    if journal.is_unfinished(found.repo.path):
        raise ResolverdError(f"{found.repo.path}: a landing is unfinished there; try again once resolverd has ended it")
    raise ResolverdError(f"{found.file}: {why_no_undo(found)}")


def why_no_undo(found: FoundReport) -> str:
    """Says why, for a report that has no landed fix."""
    report = found.filed.report
    name = report.resolver.get("playbook") if report.status is Status.RESOLVED else None
    recipes = (each.name for each in found.repo.playbooks if not each.changes_code)
    if name in (CHECKUP.name, *recipes):
        return f"{name} mended it in the checkout itself; installs, builds and other such steps cannot be undone"
    return "no fix of ours is landed for it, so there is nothing to undo"


def fix_of(found: FoundReport, ledger: Ledger) -> LandedFix | None:
    """Returns the fix that was landed for the report, or for the one whose answer it has."""
    if FixStore(ledger.state, found.key).has_landed():
        return LandedFix(found.repo, found.key, found.filed.report.error_id)
    leader = found.filed.report.resolver.get("duplicate_of")
    if not isinstance(leader, str):
        return None
    # Anybody can write that key, so it counts only if it is that of a report in this repo.
    if (entry := ledger.history.of(leader)) and entry.repo == os.fsencode(found.repo.path):
        return _if_landed(found.repo, entry.key, entry.error_id, ledger)
    filed = next((each.filed for each in reports_in(found.repo) if each.key == leader), None)
    return _if_landed(found.repo, leader, filed.report.error_id, ledger) if filed else None


def _remembered(setup: Setup, ledger: Ledger, wanted: str, *, whole: bool) -> LandedFix | None:
    leaders = (ledger.history.of(each.duplicate_of) or each for each in ledger.history.named(wanted, whole=whole))
    landed = {each.key: each for each in leaders if FixStore(ledger.state, each.key).has_landed()}
    listings = {listing.path: listing for listing in listings_to_read(setup)}
    entries = [each for each in landed.values() if _repo_of(each) in listings]
    if len(entries) > 1:
        error = UsageError(f"{one_line(wanted)!r} fits {len(entries)} deleted reports; name one by its key:")
        error.details = [f"{each.key}  {each.error_id}  {one_line(str(_repo_of(each)))}" for each in entries]
        raise error
    return next((LandedFix(setup.repo(listings[_repo_of(each)]), each.key, each.error_id) for each in entries), None)


def _if_landed(repo: Repo, key: str, error_id: str, ledger: Ledger) -> LandedFix | None:
    return LandedFix(repo, key, error_id) if FixStore(ledger.state, key).has_landed() else None


def _repo_of(entry: HistoryEntry) -> Path:
    return Path(os.fsdecode(entry.repo))
