"""What has happened to a report, in order and in words. Nothing here touches a file."""

from collections.abc import Sequence

from resolverd.reports.outcome import Reason
from resolverd.reports.report import Status, short_key
from resolverd.state.ledger.attempts import NO_SANDBOX, UNDO, AttemptRow
from resolverd.state.ledger.events import Event
from resolverd.util.times import format_span, format_time

# The ends that are called failures only because a reporter knows no other word for "not resolved".
_REASON_WORDS: dict[str | None, str] = {
    Reason.AWAITING_REVIEW: "kept for review",
    Reason.NOT_A_BUG: "found no bug",
    Reason.CANCELLED: "cancelled",
    Reason.DISMISSED: "dismissed",
}
_ATTEMPT_WORDS = _REASON_WORDS | {Reason.UNAVAILABLE: "unavailable", Reason.UNPROVEN: "unproven"}
_DECISION_WORDS = {"undone": "taken back", "accepted": "accepted, and resolved"}


def timeline(
    filed_at: float, attempts: Sequence[AttemptRow], events: Sequence[Event], running_at: float | None
) -> list[dict[str, str]]:
    """`running_at` is the present, if a live process has the report. Otherwise no attempt at it can be running."""
    moments = [(each.number, each.started_at, _attempt_in_words(each, running_at)) for each in attempts]
    moments += [(each.after_attempt, each.at, _event_in_words(each)) for each in events]
    moments.sort(key=lambda moment: moment[0])
    return [{"at": format_time(at), "what": what} for _, at, what in ((0, filed_at, "filed"), *moments)]


def _attempt_in_words(attempt: AttemptRow, running_at: float | None) -> str:
    name = "rebuild without the fix" if attempt.playbook == UNDO else attempt.playbook
    name += f", from the worker {attempt.worker}" if attempt.worker else ""
    name += f", in {attempt.sandbox}" if attempt.sandbox not in (None, NO_SANDBOX) else ""
    if attempt.ended_at is None or attempt.result is None:
        state = f"running for {format_span(running_at - attempt.started_at)}" if running_at else "interrupted"
        return f"{name}: {state}"
    word = _ATTEMPT_WORDS.get(attempt.reason, attempt.result)
    if attempt.playbook == UNDO and word == "failed":  # Taking a fix back may well break the build again.
        word = "did not pass"
    return f"{name}: {word} after {format_span(attempt.ended_at - attempt.started_at)}"


def _event_in_words(event: Event) -> str:
    if event.is_retry:
        return "retried"
    if event.decision:
        what = _DECISION_WORDS.get(event.decision, event.decision)
    elif event.status == Status.FAILED:
        what = _REASON_WORDS.get(event.reason) or (f"failed ({event.reason})" if event.reason else "failed")
    elif event.resolved_by == "resolverd":
        what = "resolved (resolverd)"
    else:
        what = f"resolved by hand ({event.resolved_by})" if event.resolved_by else "resolved by hand"
    return f"{what}, as a duplicate of {short_key(event.duplicate_of)}" if event.duplicate_of else what
