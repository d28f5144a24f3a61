"""What the past means for a report that is about to be worked on."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from resolverd.config.playbook import Playbook, PlaybookMatch
from resolverd.config.repos import Repo
from resolverd.fixes.checks.discover import permitted_command
from resolverd.reports.folder.claim_file import claim_path
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import Wait
from resolverd.reports.progress import Tried
from resolverd.reports.report import Report, Status, report_key, short_hash
from resolverd.resolver import notes
from resolverd.resolver.plan import EARLIER_FIX, Plan, awaits_restart
from resolverd.state.ledger.history import History, HistoryEntry
from resolverd.util.text import plural
from resolverd.util.times import DAY

# An error that is back within this long of being resolved was not fixed.
HOLDS_FOR = DAY
# The cap on paid attempts at one error counts over this long.
CAP_PERIOD = 7 * DAY


def recall(
    folder: Folder, repo: Repo, report: Report, plan: Plan, history: History, arrived_at: float, now: float
) -> Plan | Wait:
    """`arrived_at` is by our own disk's clock, since reporters' times are unreliable."""
    if not repo.trusted or plan.is_self_test:
        return plan
    key = report_key(repo.path, report.digest)
    own = history.of(key)
    error_fingerprint = own.fingerprint if own else plan.match_cache.fingerprint
    first_seen, retried = own.first_seen if own and own.first_seen else arrived_at, bool(own and own.retried)
    plan = replace(plan, particulars=_particulars(repo, report, plan))
    if not (own and own.leads) and any(
        folder.status(claim_path(digest)) for digest in _ahead(folder, repo, report, plan, history, error_fingerprint)
    ):
        return Wait(now)
    if retried:
        return plan
    earlier = history.latest_outcome(repo.path, error_fingerprint, besides=key)
    if earlier and _answers_it_too(earlier, first_seen, plan.particulars):
        return replace(plan, matches=(), shared=notes.shared(earlier))
    came_back = earlier is not None and is_recurrence(earlier, first_seen)
    settled = (
        _unverified_again(plan, history.resolved_since(repo.path, error_fingerprint, first_seen - HOLDS_FOR))
        if came_back
        else []
    )
    if fixers := [each.playbook.name for each in plan.matches if each.playbook.fixer]:
        paid = history.count_paid_reports(repo.path, error_fingerprint, now - CAP_PERIOD, besides=key)
        if paid >= repo.settings.max_runs_per_error:
            why = f"not run: this error has had {plural(paid, 'paid attempt')} in a week (max_runs_per_error). "
            why += "`resolverd retry` allows one more"
            settled += [Tried(playbook=name, reason=Reason.NOT_FIXED, why=why) for name in fixers]
    plan = replace(plan, settled=tuple(settled), recurs=earlier if came_back else None, first_seen=first_seen)
    may_be_gone = permitted_command(report.reproduce, repo) and history.fixed_since(repo.path, first_seen)
    if may_be_gone or (earlier and came_back and awaits_restart(earlier)):
        return replace(plan, matches=(PlaybookMatch(_earlier_fix(), {}), *plan.matches))
    return plan


def is_recurrence(earlier: HistoryEntry, first_seen: float) -> bool:
    return earlier.status == Status.RESOLVED and 0 < first_seen - (earlier.finished_at or 0) <= HOLDS_FOR


def _ahead(
    folder: Folder, repo: Repo, report: Report, plan: Plan, history: History, error_fingerprint: str
) -> Iterator[str]:
    """The reports being paid for whose fix is this one's too: its duplicates, and those that its command must pass."""
    yield from (each.digest for each in history.leaders(repo.path, error_fingerprint))
    command = permitted_command(report.reproduce, repo)
    if command and any(each.playbook.fixer for each in plan.matches):
        for name in history.names_being_fixed(repo.path):
            filed = read_if_report(folder, f"{PENDING}/{name}")
            if filed and permitted_command(filed.report.reproduce, repo) == command:
                yield filed.report.digest


def _answers_it_too(earlier: HistoryEntry, first_seen: float, particulars: str | None) -> bool:
    if earlier.particulars is None or particulars is None:  # A person's word on one report is about that report.
        return False
    if earlier.reason == Reason.AWAITING_REVIEW:
        return True
    was_open = first_seen <= (earlier.finished_at or 0)
    # Two ports share a fingerprint, but starting one server does nothing for the other.
    return was_open and (
        earlier.particulars == particulars
        or (earlier.reason is not None and earlier.particulars[:16] == particulars[:16])
    )


def _particulars(repo: Repo, report: Report, plan: Plan) -> str:
    """First what its playbooks captured, then its own command: a "resolved" is not passed on without that passing."""
    captured = repr([(each.playbook.name, each.groups) for each in plan.matches if each.groups])
    return short_hash(captured) + short_hash(str(permitted_command(report.reproduce, repo)))


def _unverified_again(plan: Plan, resolutions: list[HistoryEntry]) -> list[Tried]:
    claimed = {each.playbook for each in resolutions}
    why = "not run again: it has no verify, and the error came back after it last ran"
    return [
        Tried(playbook=playbook.name, reason=Reason.NOT_FIXED, why=why)
        for playbook in (each.playbook for each in plan.matches)
        if playbook.name in claimed and not playbook.verify and not playbook.changes_code
    ]


@functools.cache
def _earlier_fix() -> Playbook:
    """Stands in the climb for runners.earlier_fix, which has no steps."""
    return Playbook.model_construct(name=EARLIER_FIX)
