"""Reports that are waiting on something outside: a fixer to come back, a cloud run, or a review."""

from resolverd.config.playbook import Playbook
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import fixer_of, why_unavailable
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls, PullState
from resolverd.reports import outcome
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import digest_at, open_paths
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import Wait
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import Report, report_key
from resolverd.resolver.plan import MERGED, PROPOSED, Plan
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir, operation_under_way

_POLL_SECONDS = 4
# After this the waiter is told that the fix is on a branch, without the pull request.
_PUBLISHING_PATIENCE = 60


def revisit(
    folder: Folder, repo: Repo, report: Report, plan: Plan, ledger: Ledger, now: float
) -> Progress | Wait | None:
    """Where to take the climb up again, or when to ask again. None if the report waits on nothing."""
    entry = ledger.history.of(report_key(repo.path, report.digest)) if report.reason == Reason.AWAITING_REVIEW else None
    if entry and entry.duplicate_of and outcome.notes_are_ours(report):
        leader = ledger.history.of(entry.duplicate_of)
        if not leader or leader.reason != Reason.AWAITING_REVIEW:
            return Progress(since=now)
        return _inherit(folder, repo, plan, leader, ledger, now) or Wait(now)
    playbook = next(
        (each.playbook for each in plan.matches if each.playbook.name == report.resolver.get("playbook")), None
    )
    if playbook is None or not outcome.notes_are_ours(report):
        return None
    if report.reason == Reason.UNAVAILABLE and playbook.fixer and "paused" in report.resolver:
        if why_unavailable(fixer_of(repo, playbook.fixer), ledger.budget, now):
            return Wait(now + _POLL_SECONDS)
        return Progress(since=now, tried=outcome.tried_before(report))
    if report.reason == Reason.AWAITING_REVIEW and (own := git_dir(repo.path)):
        handle = _after_review(repo, report, playbook, ledger, now) if not operation_under_way(own) else None
        return Progress(since=now, playbook=playbook.name, handle=handle) if handle else Wait(now + _POLL_SECONDS)
    return None


def is_away(repo: Repo, report: Report, progress: Progress, ledger: Ledger, now: float) -> bool:
    """Whether the next step is the lookout's: a cloud run is not over, or a fix is being published."""
    handle = progress.handle
    if handle.get("stage") == PROPOSED and abs(now - handle.get("proposed_at", 0)) < _PUBLISHING_PATIENCE:
        pull = Pulls(ledger.state).of(repo.path, report)
        return pull is not None and pull.tried != pull.commit
    return "agent" in handle and not handle.get("stage") and CloudRuns(ledger.state).is_pending(handle["agent"])


def refusals(repo: Repo, report: Report, plan: Plan, ledger: Ledger) -> list[Tried]:
    """A pull request for this error was closed unmerged, so no other change is made for it."""
    names = [each.playbook.name for each in plan.matches if each.playbook.changes_code]
    pull = Pulls(ledger.state).of(repo.path, report) if names else None
    if pull is None or pull.state != PullState.REFUSED:
        return []
    entry = ledger.history.of(report_key(repo.path, report.digest))
    why = f"not run: the pull request for this error was closed unmerged ({pull.url}). `resolverd retry` overrules that"
    return [] if entry and entry.retried else [Tried(playbook=name, reason=Reason.NOT_FIXED, why=why) for name in names]


def _inherit(
    folder: Folder, repo: Repo, plan: Plan, leader: HistoryEntry, ledger: Ledger, now: float
) -> Progress | None:
    """The fix has reached the checkout, but its own report was deleted, so a duplicate must confirm it instead."""
    if not leader.playbook or all(each.playbook.name != leader.playbook for each in plan.matches):
        return None
    if not (own := git_dir(repo.path)) or operation_under_way(own):
        return None
    if not _is_merged(repo, leader.key, ledger):
        return None
    if any(digest_at(folder, path) == leader.digest for path in open_paths(folder)):
        return None
    return Progress(since=now, playbook=leader.playbook, handle={"stage": MERGED, "heir_of": leader.key})


def _is_merged(repo: Repo, key: str, ledger: Ledger) -> bool:
    # It brings in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore

    return FixStore(ledger.state, key).is_merged(repo.path)


def _after_review(repo: Repo, report: Report, playbook: Playbook, ledger: Ledger, now: float) -> dict[str, str] | None:
    key, pull = report_key(repo.path, report.digest), Pulls(ledger.state).of(repo.path, report)
    pull = pull if pull and pull.key == key else None
    if _is_merged(repo, key, ledger) or (pull and pull.has_arrived):
        return {"stage": MERGED}
    if pull and pull.state_summary != pull.told:
        return {"stage": PROPOSED}
    if pull and pull.next_request and pull.pushed == pull.commit and playbook.fixer:
        is_free = not why_unavailable(fixer_of(repo, playbook.fixer), ledger.budget, now)
        return {"request": pull.next_request.id} if is_free else None
    return None
