"""Reads what the ledger and the stored fixes say of a report's fault. It writes nothing."""

import functools
from collections.abc import Callable, Iterable, Iterator

from resolverd.config.repos import Repo
from resolverd.fixes.checks.discover import permitted_command
from resolverd.fixes.remote.pulls import Pull
from resolverd.reports.folder.claim_file import claim_path
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.notes import NextStep
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import REPORTER_SECONDS
from resolverd.reports.report import Report, Status, report_key
from resolverd.reports.variant import variant_of
from resolverd.resolver.duplicates import CAP_PERIOD, HOLDS_FOR, is_recurrence, was_open_at
from resolverd.resolver.facts import Facts, Past
from resolverd.resolver.plan import Retry
from resolverd.state.ledger.history import History, HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir, operation_under_way
from resolverd.util.process.run import Command

_AFTER_A_FIX = (NextStep.RETRY, NextStep.RETRY_OR_RESTART, NextStep.RESTART)


def gather_past(facts: Facts, folder: Folder, repo: Repo, ledger: Ledger, pull: Pull | None, now: float) -> Past:
    history, report = ledger.history, facts.report
    key, command = report_key(repo.path, report.digest), permitted_command(report.reproduce, repo)
    own, has_fixer = history.of(key), any(each.playbook.fixer for each in facts.plan.matches)
    fingerprint = own.fingerprint if own else facts.plan.match_cache.fingerprint
    first_seen = own.first_seen if own and own.first_seen else facts.arrived_at
    same_fault = _same_fault_as(report, repo)
    leaders = [each.digest for each in same_fault(history.leaders(repo.path, fingerprint))]
    leaders += _being_fixed_with(command, folder, repo, history) if command and has_fixer else ()
    if not (own and own.leads) and any(folder.status(claim_path(digest)) for digest in leaders):
        return Past(first_seen=first_seen, waits_for_leader=True)
    is_reopened = own and own.finished_at and not (own.retried or own.leads) and report.status is Status.PENDING
    if is_reopened and _has_open_retry(report, fingerprint, folder, repo, history):
        return Past(first_seen=first_seen, waits_for_leader=True)
    earlier = next(iter(same_fault(history.latest_outcomes(repo.path, fingerprint, besides=key))), None)
    came_back = earlier and is_recurrence(earlier, first_seen)
    resolutions = history.resolved_since(repo.path, fingerprint, first_seen - HOLDS_FOR) if came_back else ()
    paid = history.paid_reports(repo.path, fingerprint, now - CAP_PERIOD, key) if has_fixer else ()
    pull_leader = history.of(pull.key) if pull else None
    return Past(
        first_seen=first_seen,
        retry=_retry(own, earlier, ledger) if own and own.retried else None,
        command=str(command) if command else None,
        earlier=earlier,
        earlier_holds=bool(earlier and _holds(earlier, first_seen, repo, ledger, pull, now)),
        earlier_is_merged=bool(
            earlier and earlier.reason == Reason.AWAITING_REVIEW and is_merged(earlier.key, repo, ledger)
        ),
        recent_resolutions=same_fault(resolutions),
        paid_reports=len(same_fault(paid)),
        max_paid_reports=repo.settings.max_runs_per_error,
        has_fix_since=bool(command and history.fixed_since(repo.path, first_seen)),
        pull_is_for_another_fault=bool(pull_leader and not same_fault([pull_leader])),
    )


def is_merged(key: str, repo: Repo, ledger: Ledger) -> bool:
    """Whether the lines of a fix that awaits review are in the checkout, and not because its branch is looked at."""
    # These bring in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore
    from resolverd.fixes.landing.review_branches import is_on_review_branch

    own_git = git_dir(repo.path)
    if not (repo.trusted and own_git) or operation_under_way(own_git):
        return False
    return FixStore(ledger.state, key).is_merged(repo.path) and not is_on_review_branch(repo.path)


def _same_fault_as(report: Report, repo: Repo) -> Callable[[Iterable[HistoryEntry]], list[HistoryEntry]]:
    """Returns a filter for reports of one fingerprint. Most have no such others, and never need their variant."""
    variant = functools.cache(lambda: variant_of(report, repo.path))
    return lambda entries: [each for each in entries if each.known_variant.agrees_with(variant())]


def _being_fixed_with(command: Command, folder: Folder, repo: Repo, history: History) -> Iterator[str]:
    """Yields the digests of the reports that a fixer has, and whose fix must make this command pass."""
    for name in history.names_being_fixed(repo.path):
        filed = read_if_report(folder, f"{PENDING}/{name}")
        if filed and permitted_command(filed.report.reproduce, repo) == command:
            yield filed.report.digest


def _has_open_retry(report: Report, fingerprint: str, folder: Folder, repo: Repo, history: History) -> bool:
    """Whether a retry of the fault has yet to end. It shares no outcome, so going ahead of it would cost two runs."""
    retried = (read_if_report(folder, f"{PENDING}/{name}") for name in history.names_retried(repo.path, fingerprint))
    variants = (variant_of(each.report, repo.path) for each in retried if each and not each.report.status.finished)
    return any(each.agrees_with(variant_of(report, repo.path)) for each in variants)


def _retry(own: HistoryEntry, earlier: HistoryEntry | None, ledger: Ledger) -> Retry:
    keys = dict.fromkeys(filter(None, [own.key, own.duplicate_of, earlier and earlier.key]))
    stored = tuple(key for key in keys if ledger.state.fix_folder(key).is_dir())
    return Retry(keys=stored, was_resolved=own.next_step in _AFTER_A_FIX)


def _holds(earlier: HistoryEntry, first_seen: float, repo: Repo, ledger: Ledger, pull: Pull | None, now: float) -> bool:
    """Whether what an earlier outcome says is still so, as far as can be told without running a check."""
    is_in_review = earlier.reason == Reason.AWAITING_REVIEW
    if not is_in_review and (earlier.reason or not was_open_at(earlier, first_seen)):
        return True
    is_recent = now - (earlier.finished_at or 0) < REPORTER_SECONDS
    if not ledger.state.fix_folder(earlier.key).is_dir():
        return is_recent and not is_in_review
    # These bring in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore
    from resolverd.fixes.landing.review_branches import has_branch

    store = FixStore(ledger.state, earlier.key)
    if not is_in_review:
        return store.is_landed_in(repo.path) if store.has_landed() else is_recent or store.is_merged(repo.path)
    has_pull = bool(pull and pull.key == earlier.key and not pull.is_over)
    is_kept = has_pull or store.has_patch(earlier.playbook or "") or has_branch(repo.path, earlier.key)
    return is_kept or store.is_merged(repo.path)
