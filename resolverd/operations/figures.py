"""Counts how well playbooks did, how soon reports were answered, and what that cost and saved. It is pure."""

import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from resolverd.config.builtin_playbooks import EARLIER_FIX
from resolverd.operations.past_reports import PastReport
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import REPORTER_SECONDS
from resolverd.reports.report import Status
from resolverd.state.ledger.attempts import UNDO, AttemptResult
from resolverd.state.ledger.events import Event

SCORES = ("done", "failed", "declined", "awaiting_review", "not_a_bug", "unavailable")
# These attempts are stored as failed, since they resolve nothing, but are no fault of the playbook.
_NO_FAULT: dict[str | None, str] = {
    Reason.AWAITING_REVIEW: "awaiting_review",
    Reason.NOT_A_BUG: "not_a_bug",
    Reason.UNAVAILABLE: "unavailable",
}
# After these the same work goes on, in a later attempt of the playbook, whose result then stands for both.
_PROVISIONAL = (Reason.AWAITING_REVIEW, Reason.UNPROVEN, Reason.UNAVAILABLE)


def share(part: int, whole: int) -> float | None:
    """To three places, but 1 only for all and 0 only for none."""
    if not whole:
        return None
    return min(max(round(part / whole, 3), 0.001), 0.999) if 0 < part < whole else part / whole


def percent(fraction: float | None) -> str:
    """A whole number, unless that would pass for all or for none."""
    if fraction is None:
        return "-"
    return f"{fraction:.1%}" if 0 < fraction < 0.01 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def playbook_scores(reports: Iterable[PastReport]) -> list[dict[str, Any]]:
    counts: dict[str, Counter[str]] = {}
    for report in reports:
        for playbook, score in _scores(report):
            counts.setdefault(playbook, Counter())[score] += 1
    return [
        {"name": name, **{score: count[score] for score in SCORES}}
        | {"success_rate": share(count["done"], count["done"] + count["failed"])}
        for name, count in sorted(counts.items())
    ]


def _scores(report: PastReport) -> Iterator[tuple[str, str]]:
    """Yields each playbook with a score, once for a piece of work however many attempts that took."""
    retries = [each.after_attempt for each in report.events if each.is_retry]
    turns: dict[tuple[str, int], list[AttemptResult]] = {}
    for each in report.attempts:
        if each.playbook != UNDO and each.result in ("done", "failed", "declined"):
            turns.setdefault((each.playbook, sum(retry < each.number for retry in retries)), []).append(each)
    for (playbook, _), attempts in turns.items():
        *earlier, last = [each for each in attempts if each.result != "declined"] or attempts[-1:]
        settled = [each for each in earlier if each.reason not in _PROVISIONAL]
        yield from ((playbook, score) for each in (*settled, last) if (score := _score(each, report)))


def _score(attempt: AttemptResult, report: PastReport) -> str | None:
    if attempt.reason != Reason.AWAITING_REVIEW:
        return _NO_FAULT.get(attempt.reason, attempt.result)
    later = (each for each in report.events if each.after_attempt >= attempt.number)
    match next((each for each in later if each.reason != Reason.AWAITING_REVIEW), None):
        case None if report.reason == Reason.AWAITING_REVIEW:
            return "awaiting_review"
        case Event(decision="rejected"):
            return "failed"
    return None  # It was retried, dismissed or closed by hand, and nobody judged the fix.


def time_to_answer(reports: Sequence[PastReport]) -> dict[str, float | None]:
    """Statistics of the wait for a first outcome, over the reports whose arrival our own clock timed."""
    times = ((each.entry.first_seen, each.answered_at) for each in reports)
    waits = sorted(max(answered - seen, 0) for seen, answered in times if seen and answered)
    waiting = sum(each.status == "open" and not each.answered_at for each in reports)
    return {
        "answered": len(waits),
        "waiting": waiting,
        "median_seconds": round(statistics.median(waits), 2) if waits else None,
        "p90_seconds": round(waits[len(waits) * 9 // 10], 2) if waits else None,
        "share_within_300s": share(sum(wait <= REPORTER_SECONDS for wait in waits), len(waits) + waiting),
    }


def spend(runs: Iterable[tuple[str, float | None]]) -> dict[str, Any]:
    """`usd` is the sum of the prices that are known."""
    rows = list(runs)
    kinds = Counter(kind for kind, _ in rows)
    return {
        "runs": len(rows),
        "agent_runs": kinds["agent"],
        "hook_runs": kinds["hook"],
        "unpriced_runs": sum(usd is None for _, usd in rows),
        "usd": round(sum(usd or 0 for _, usd in rows), 4),
    }


def amount_in_words(spent: dict[str, Any]) -> str:
    usd, unpriced = spent["usd"], spent["unpriced_runs"]
    if unpriced:
        return f"${usd:,.2f} or more" if usd >= 0.005 else "unknown"
    return "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def savings(reports: Sequence[PastReport], fixers: Collection[str]) -> dict[str, int]:
    """`fixers` names the playbooks that use a model. The ledger may have lost their runs."""
    unpaid = [each for each in reports if not each.runs and each.events]
    not_mending = {None, EARLIER_FIX.name, *fixers}
    resolutions = (each.events[-1] for each in unpaid if each.status == Status.RESOLVED)
    return {
        "mended_with_no_model": sum(e.playbook not in not_mending and not e.duplicate_of for e in resolutions),
        "repeats_with_no_run": sum(map(_is_answered_repeat, unpaid)),
    }


def _is_answered_repeat(report: PastReport) -> bool:
    """Whether its first answer was another report's, or came from another's fix, and nothing has run for it since."""
    first = report.events[0]
    is_ours = not first.decision and (first.status == Status.FAILED or first.resolved_by == "resolverd")
    has_run = any(each.playbook != EARLIER_FIX.name and each.result != "declined" for each in report.attempts)
    return is_ours and bool(first.duplicate_of or first.playbook == EARLIER_FIX.name) and not has_run
