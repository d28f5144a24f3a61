"""Decides what earlier reports of an error mean for a new one: a shared outcome, a regression, or a cap. It is pure."""

from dataclasses import replace

from resolverd.config.builtin_playbooks import EARLIER_FIX
from resolverd.config.playbook import PlaybookMatch
from resolverd.reports.notes import NextStep
from resolverd.reports.outcome import Reason
from resolverd.reports.progress import Tried
from resolverd.reports.report import Status, short_hash
from resolverd.resolver import outcomes
from resolverd.resolver.facts import Past
from resolverd.resolver.plan import Plan
from resolverd.state.ledger.history import HistoryEntry
from resolverd.util.text import plural
from resolverd.util.times import DAY

# An error that is back within this long of being resolved was not fixed.
HOLDS_FOR = DAY
# The cap on paid attempts at one error counts over this long.
CAP_PERIOD = 7 * DAY
# These outcomes say how a retry will end, which a duplicate's own command can show.
_PREDICT_A_RETRY = (None, Reason.NOT_FIXED, Reason.NOT_A_BUG)


def apply_history(plan: Plan, past: Past) -> Plan:
    matched = repr([(each.playbook.name, each.groups) for each in plan.matches if _has_pattern(each)])
    # That the recipes failed is no answer to a report that a fixer may take.
    patterns = short_hash(matched, "recipes only") if plan.is_for_recipes_only else short_hash(matched)
    plan = replace(plan, plan_hash=patterns + short_hash(str(past.command)), retry=past.retry)
    if past.retry:
        return _earlier_fix_first(plan) if past.command or past.retry.keys else plan
    earlier = past.earlier
    is_shared = earlier and _shares_outcome(earlier, past.first_seen, plan, patterns)
    to_confirm = earlier if earlier and is_shared and past.command and earlier.reason in _PREDICT_A_RETRY else None
    if earlier and is_shared and past.earlier_holds and not to_confirm:
        return replace(plan, matches=(), shared=outcomes.shared(earlier))
    recurs = earlier if earlier and is_recurrence(earlier, past.first_seen) else None
    ruled_out = (*(_unverified_again(plan, past) if recurs else ()), *_over_the_cap(plan, past))
    plan = replace(plan, ruled_out=ruled_out, recurs=recurs, to_confirm=to_confirm, first_seen=past.first_seen)
    if to_confirm or (past.command and past.has_fix_since) or (recurs and awaits_restart(recurs)):
        return _earlier_fix_first(plan)
    return plan


def was_open_at(earlier: HistoryEntry, first_seen: float) -> bool:
    """Whether a report had come by the time that the earlier one ended."""
    return first_seen <= (earlier.finished_at or 0)


def is_recurrence(earlier: HistoryEntry, first_seen: float) -> bool:
    return earlier.status == Status.RESOLVED and 0 < first_seen - (earlier.finished_at or 0) <= HOLDS_FOR


def awaits_restart(earlier: HistoryEntry) -> bool:
    """Whether the earlier fix does nothing until a server restarts. Only the first repeat is reminded of that."""
    return earlier.next_step == NextStep.RESTART and earlier.playbook != EARLIER_FIX.name


def _shares_outcome(earlier: HistoryEntry, first_seen: float, plan: Plan, patterns: str) -> bool:
    if earlier.particulars is None:  # A person's word on one report is about that report alone.
        return False
    if earlier.reason == Reason.AWAITING_REVIEW:
        return True
    has_same_plan = (
        earlier.particulars.startswith(patterns) if earlier.reason else earlier.particulars == plan.plan_hash
    )
    return has_same_plan and was_open_at(earlier, first_seen)


def _has_pattern(matched: PlaybookMatch) -> bool:
    return bool(matched.groups or matched.playbook.match.message)


def _earlier_fix_first(plan: Plan) -> Plan:
    return replace(plan, matches=(PlaybookMatch(EARLIER_FIX, {}), *plan.matches))


def _unverified_again(plan: Plan, past: Past) -> list[Tried]:
    resolved_it = {each.playbook for each in past.recent_resolutions}
    why = "not run again: it has no verify, and the error came back after it last ran"
    return [
        Tried(playbook=playbook.name, reason=Reason.NOT_FIXED, why=why)
        for playbook in (each.playbook for each in plan.matches)
        if playbook.name in resolved_it and not playbook.verify and not playbook.changes_code
    ]


def _over_the_cap(plan: Plan, past: Past) -> list[Tried]:
    if past.paid_reports < past.max_paid_reports:
        return []
    why = f"not run: this error has had {plural(past.paid_reports, 'paid attempt')} in a week (max_runs_per_error). "
    why += "`resolverd retry` allows one more"
    names = (each.playbook.name for each in plan.matches if each.playbook.fixer)
    return [Tried(playbook=name, reason=Reason.NOT_FIXED, why=why) for name in names]
