"""Looks at one report in its folder and says what it needs. The daemon asks before it queues one, and again under
the claim; a dry run only asks."""

from dataclasses import dataclass, replace

from resolverd.config.repos import Repo
from resolverd.reports import policy
from resolverd.reports.folder.archive import find_archived_copy
from resolverd.reports.folder.claim import is_displaced
from resolverd.reports.folder.claim_file import ClaimRecord
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import FiledReport
from resolverd.reports.policy import Lane, Need, Wait
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, Status
from resolverd.resolver.duplicates import recall
from resolverd.resolver.plan import MatchCache, Plan, make_plan, with_symptom
from resolverd.resolver.resume import is_away, refusals, revisit
from resolverd.state.ledger.ledger import Ledger


@dataclass(frozen=True, slots=True)
class Survey:
    need: Need | Wait
    plan: Plan
    # What an earlier run left, if it still applies.
    progress: Progress | None

    @property
    def lane(self) -> Lane:
        return self.plan.lane(self.progress) if self.need is Need.WORK else Lane.ANSWER


_NO_PLAN = Plan(MatchCache(0, (), ""), (), "")


def survey(
    folder: Folder,
    repo: Repo,
    filed: FiledReport | None,
    record: ClaimRecord | None,
    ledger: Ledger,
    now: float,
    match_cache: MatchCache | None = None,
) -> Survey:
    """`filed` is None when the report is no longer at its path, and `record` when it was never claimed."""
    if filed is None:
        if record is None or not is_displaced(folder, record):
            return Survey(Need.NOTHING, _NO_PLAN, None)
        found = Survey(policy.due(record.progress, now), make_plan(repo, record.report, match_cache), record.progress)
        return _with_memory(found, folder, repo, record.report, ledger, record.progress.since, now)
    if find_archived_copy(folder, filed.report):
        return Survey(Need.MOVE, _NO_PLAN, None)
    plan = make_plan(repo, filed.report, match_cache)
    if filed.report.status is Status.FAILED and (resumed := revisit(folder, repo, filed.report, plan, ledger, now)):
        found = Survey(resumed, plan, None) if isinstance(resumed, Wait) else Survey(Need.WORK, plan, resumed)
    else:
        progress = record.progress if record and not filed.report.status.finished else None
        modified_at = filed.file.status.st_mtime
        need = policy.need(
            filed.report, modified_at=modified_at, progress=progress, setup_hash=plan.setup_hash, now=now
        )
        found = Survey(need, plan, progress)
    return _with_memory(found, folder, repo, filed.report, ledger, min(filed.arrived_at, now), now)


def _with_memory(
    found: Survey, folder: Folder, repo: Repo, report: Report, ledger: Ledger, arrived_at: float, now: float
) -> Survey:
    if found.need is not Need.WORK:
        return found
    # A dead owner's commands must be ended first, whatever is awaited.
    if found.progress and not found.progress.owner and is_away(repo, report, found.progress, ledger, now):
        return replace(found, need=Wait(now))
    plan = recall(folder, repo, report, found.plan, ledger.history, arrived_at, now)
    if isinstance(plan, Wait):
        return replace(found, need=plan)
    # It has a fix of its own, or a run that is paid for, or a request from its reviewer.
    if found.progress and any(map(found.progress.handle.get, ("stage", "agent", "request"))):
        plan = replace(plan, matches=found.plan.matches, shared=None, settled=())
    elif refused := refusals(repo, report, plan, ledger):
        plan = replace(plan, settled=(*plan.settled, *refused))
    return replace(found, plan=with_symptom(plan, repo, report, found.progress.symptom if found.progress else ""))
