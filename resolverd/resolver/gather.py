"""Reads the facts that `decide` needs. It writes nothing, and reads the past only if work is needed."""

from dataclasses import replace

from resolverd.config.playbook import FixerKind
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import fixer_of, why_unavailable
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls
from resolverd.fixes.workers.records import Jobs
from resolverd.reports import outcome
from resolverd.reports.fix_stage import FixStage, InCloud, NotStarted, OnWorker, Publishing
from resolverd.reports.folder.archive import find_archived_copy
from resolverd.reports.folder.claim import is_displaced
from resolverd.reports.folder.claim_file import ClaimRecord
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import FiledReport, digest_at, open_paths
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import Need
from resolverd.reports.report import Report, Status, report_key
from resolverd.resolver.decision import NO_PLAN, by_status, matching_playbook
from resolverd.resolver.facts import Facts, Review
from resolverd.resolver.gather_past import gather_past, is_merged
from resolverd.resolver.plan import MatchCache, make_plan, match_symptom
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir, operation_under_way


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
    pull = Pulls(ledger.state).of(repo.path, report) if may_have_pull else None
    return replace(
        facts,
        past=gather_past(facts, folder, repo, ledger, pull, now) if repo.trusted and not plan.is_self_test else None,
        pull=pull,
        remote_run_is_pending=_is_pending(stage, ledger),
        unavailable=_unavailable(facts, repo, ledger, now),
        symptom_matches=match_symptom(repo, report, symptom) if symptom else (),
    )


def _is_pending(stage: FixStage, ledger: Ledger) -> bool:
    if isinstance(stage, OnWorker):
        return Jobs(ledger.state).is_pending(stage.job)
    return isinstance(stage, InCloud) and CloudRuns(ledger.state).is_pending(stage.agent)


def _unavailable(facts: Facts, repo: Repo, ledger: Ledger, now: float) -> dict[FixerKind, str]:
    kinds = {each.playbook.fixer for each in facts.plan.matches if each.playbook.fixer}
    return {kind: why for kind in kinds if (why := why_unavailable(fixer_of(repo, kind), ledger.budget, now))}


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
    # These bring in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore
    from resolverd.fixes.landing.review_branches import is_on_review_branch

    key, own_git = report_key(repo.path, report.digest), git_dir(repo.path)
    leader_key = entry.duplicate_of if (entry := ledger.history.of(key)) else None
    merged = is_merged(leader_key or key, repo, ledger)
    if leader_key:
        leader = ledger.history.of(leader_key)
        digests = (digest_at(folder, path) for path in open_paths(folder)) if leader and merged else None
        is_open = leader is None or digests is None or leader.digest in digests
        return Review(is_duplicate=True, leader=leader, leader_is_open=is_open, is_merged=merged)
    pull = Pulls(ledger.state).of(repo.path, report)
    pull = pull if pull and pull.key == key else None
    is_busy = bool(own_git and operation_under_way(own_git))
    is_edited = bool(own_git and not is_busy and not merged and FixStore(ledger.state, key).may_be_merged(repo.path))
    may_be_merged = is_edited and repo.trusted and not pull and not is_on_review_branch(repo.path)
    return Review(lacks_git=not own_git, git_is_busy=is_busy, is_merged=merged, may_be_merged=may_be_merged, pull=pull)
