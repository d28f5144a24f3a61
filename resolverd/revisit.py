"""Failed reports that are waiting on something outside: a fixer to come back, or a branch to be merged."""

from resolverd import outcome
from resolverd.changes.records import Records
from resolverd.fixers import fixer_of
from resolverd.gitdir import git_dir, operation_under_way
from resolverd.ledger.ledger import Ledger
from resolverd.outcome import Reason
from resolverd.plan import MERGED, Plan
from resolverd.policy import Wait
from resolverd.progress import Progress
from resolverd.report import Report, report_key
from resolverd.repos import Repo

_POLL_SECONDS = 4


def revisit(repo: Repo, report: Report, plan: Plan, ledger: Ledger, now: float) -> Progress | Wait | None:
    """Where to take the climb up again, or when to ask again. None if the report waits on nothing."""
    entry = ledger.history.of(report_key(repo.path, report.digest)) if report.reason == Reason.AWAITING_REVIEW else None
    if entry and entry.duplicate_of and outcome.notes_are_ours(report):
        leader = ledger.history.of(entry.duplicate_of)
        undecided = leader and leader.reason == Reason.AWAITING_REVIEW
        return Wait(now) if undecided else Progress(since=now)
    playbook = next(
        (each.playbook for each in plan.nominations if each.playbook.name == report.resolver.get("playbook")), None
    )
    if playbook is None or not outcome.notes_are_ours(report):
        return None
    if report.reason == Reason.UNAVAILABLE and playbook.fixer and "paused" in report.resolver:
        if ledger.budget.obstacle(fixer_of(repo, playbook.fixer).allowance, now):
            return Wait(now + _POLL_SECONDS)
        return Progress(since=now, tried=outcome.tried_before(report))
    if report.reason == Reason.AWAITING_REVIEW and (own := git_dir(repo.path)):
        records = Records(ledger.state, report_key(repo.path, report.digest))
        if operation_under_way(own) or not records.is_merged(repo.path):
            return Wait(now + _POLL_SECONDS)
        return Progress(since=now, playbook=playbook.name, handle={"stage": MERGED})
    return None
