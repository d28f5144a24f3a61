"""Reads the facts that `decide` needs. It writes nothing, and reads the past only if work is needed."""

from collections.abc import Iterator
from dataclasses import replace

from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import fixer_of, why_unavailable
from resolverd.fixes.checks.discover import permitted_command
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls
from resolverd.reports import outcome
from resolverd.reports.fix_stage import InCloud, NotStarted, Publishing
from resolverd.reports.folder.archive import find_archived_copy
from resolverd.reports.folder.claim import is_displaced
from resolverd.reports.folder.claim_file import ClaimRecord, claim_path
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import FiledReport, digest_at, open_paths, read_if_report
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import Need
from resolverd.reports.report import Report, Status, report_key
from resolverd.resolver.decision import NO_PLAN, by_status, matching_playbook
from resolverd.resolver.duplicates import CAP_PERIOD, HOLDS_FOR, is_recurrence
from resolverd.resolver.facts import Facts, Past, Review
from resolverd.resolver.plan import MatchCache, make_plan, match_symptom
from resolverd.state.ledger.history import History
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir, operation_under_way
from resolverd.util.process.run import Command


def gather_facts(
    folder: Folder,
    repo: Repo,
    filed: FiledReport | None,
    record: ClaimRecord | None,
    ledger: Ledger,
    now: float,
    cache: MatchCache | None = None,
) -> Facts | None:
    """`filed` is None when the report is no longer at its path, and `record` when it was never claimed."""
    if filed:
        report, modified_at, arrived_at = filed.report, filed.file.status.st_mtime, min(filed.arrived_at, now)
    elif record and is_displaced(folder, record):
        report, modified_at, arrived_at = record.report, None, record.progress.since
    else:
        return None
    is_archived = bool(filed and find_archived_copy(folder, report))
    facts = Facts(
        report=report,
        plan=NO_PLAN if is_archived else make_plan(repo, report, cache),
        modified_at=modified_at,
        arrived_at=arrived_at,
        is_archived=is_archived,
        progress=record.progress if record else None,
    )
    if report.status is Status.FAILED and not is_archived and outcome.notes_are_ours(report):
        facts = _with_what_it_awaits(facts, folder, repo, ledger, now)
    decision = by_status(facts, now)
    if decision.need is not Need.WORK:
        return facts
    plan, progress = facts.plan, decision.progress
    stage, symptom = (progress.stage, progress.symptom) if progress else (NotStarted(), "")
    may_have_pull = isinstance(stage, Publishing) or any(each.playbook.changes_code for each in plan.matches)
    return replace(
        facts,
        past=_past(facts, folder, repo, ledger.history, now) if repo.trusted and not plan.is_self_test else None,
        pull=Pulls(ledger.state).of(repo.path, report) if may_have_pull else None,
        cloud_run_is_pending=isinstance(stage, InCloud) and CloudRuns(ledger.state).is_pending(stage.agent),
        symptom_matches=match_symptom(repo, report, symptom) if symptom else (),
    )


def _with_what_it_awaits(facts: Facts, folder: Folder, repo: Repo, ledger: Ledger, now: float) -> Facts:
    report = facts.report
    review = _review(report, folder, repo, ledger) if report.reason == Reason.AWAITING_REVIEW else None
    playbook = matching_playbook(facts.plan, report.resolver.get("playbook"))
    needs_fixer = outcome.is_paused(report) or (review and review.pull and review.pull.next_request)
    if playbook and playbook.fixer and needs_fixer:
        is_available = not why_unavailable(fixer_of(repo, playbook.fixer), ledger.budget, now)
        return replace(facts, review=review, fixer_is_available=is_available)
    return replace(facts, review=review)


def _review(report: Report, folder: Folder, repo: Repo, ledger: Ledger) -> Review:
    # It brings in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore

    key, own_git = report_key(repo.path, report.digest), git_dir(repo.path)
    leader_key = entry.duplicate_of if (entry := ledger.history.of(key)) else None
    is_busy = bool(own_git and operation_under_way(own_git))
    is_merged = bool(own_git and not is_busy and FixStore(ledger.state, leader_key or key).is_merged(repo.path))
    if leader_key:
        leader = ledger.history.of(leader_key)
        digests = (digest_at(folder, path) for path in open_paths(folder)) if leader and is_merged else None
        is_open = leader is None or digests is None or leader.digest in digests
        return Review(is_duplicate=True, leader=leader, leader_is_open=is_open, is_merged=is_merged)
    pull = Pulls(ledger.state).of(repo.path, report)
    pull = pull if pull and pull.key == key else None
    return Review(lacks_git=not own_git, git_is_busy=is_busy, is_merged=is_merged, pull=pull)


def _past(facts: Facts, folder: Folder, repo: Repo, history: History, now: float) -> Past:
    key, command = report_key(repo.path, facts.report.digest), permitted_command(facts.report.reproduce, repo)
    own, has_fixer = history.of(key), any(each.playbook.fixer for each in facts.plan.matches)
    fingerprint = own.fingerprint if own else facts.plan.match_cache.fingerprint
    first_seen = own.first_seen if own and own.first_seen else facts.arrived_at
    leaders = _leaders(folder, repo, history, fingerprint, command if has_fixer else None)
    if not (own and own.leads) and any(folder.status(claim_path(digest)) for digest in leaders):
        return Past(first_seen=first_seen, waits_for_leader=True)
    earlier = history.latest_outcome(repo.path, fingerprint, besides=key)
    came_back = earlier and is_recurrence(earlier, first_seen)
    return Past(
        first_seen=first_seen,
        retried=bool(own and own.retried),
        command=str(command) if command else None,
        earlier=earlier,
        recent_resolutions=history.resolved_since(repo.path, fingerprint, first_seen - HOLDS_FOR) if came_back else (),
        paid_reports=history.count_paid_reports(repo.path, fingerprint, now - CAP_PERIOD, key) if has_fixer else 0,
        max_paid_reports=repo.settings.max_runs_per_error,
        has_fix_since=bool(command and history.fixed_since(repo.path, first_seen)),
    )


def _leaders(folder: Folder, repo: Repo, history: History, fingerprint: str, command: Command | None) -> Iterator[str]:
    """Yields the digests of the reports that a fixer has, and that share this one's error or its command."""
    yield from (each.digest for each in history.leaders(repo.path, fingerprint))
    for name in history.names_being_fixed(repo.path) if command else ():
        filed = read_if_report(folder, f"{PENDING}/{name}")
        if filed and permitted_command(filed.report.reproduce, repo) == command:
            yield filed.report.digest
