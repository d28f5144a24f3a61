"""How a report ends, and what each change of status does to its fields. Nothing here touches a file."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from resolverd.reports.notes import Notes
from resolverd.reports.progress import Tried
from resolverd.reports.report import FORMAT, Report, Status, short_hash
from resolverd.util.times import format_time, parse_time

Fields = dict[str, Any]
_FINISH_KEYS = ("resolved_at", "resolved_by", "failed_at")
_SETUPS_KEPT = 8


class Reason(StrEnum):
    NOT_FIXED = "not-fixed"
    UNPROVEN = "unproven"
    NOT_A_BUG = "not-a-bug"
    CANCELLED = "cancelled"
    DISMISSED = "dismissed"
    AWAITING_REVIEW = "awaiting-review"
    NO_PLAYBOOK = "no-playbook"
    UNTRUSTED = "untrusted"
    UNAVAILABLE = "unavailable"


# We never really tried, so a change of circumstances is reason to look again.
UNTRIED = (Reason.NO_PLAYBOOK, Reason.UNTRUSTED, Reason.UNAVAILABLE)
# A person has had the last word.
DECIDED = (Reason.CANCELLED, Reason.DISMISSED)


class Proof(StrEnum):
    REPRODUCED = "reproduced"
    REGRESSION_TEST = "regression-test"
    CHECKED = "checked"
    NONE = "none"


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    notes: Notes
    # None: resolved.
    reason: Reason | None = None
    playbook: str | None = None
    proof: Proof | None = None
    # Why a person should look at a proven fix before it lands.
    doubts: tuple[str, ...] = ()
    by: str = "resolverd"
    # What a person decided, if that is how it ended: accepted, rejected, dismissed, cancelled or undone.
    decision: str | None = None
    # The circumstances in which we could not try; see `setup_hashes`.
    setup_hash: str | None = None
    # The keys of the report whose answer this is, and of the one whose fix did not hold.
    duplicate_of: str | None = None
    regression_of: str | None = None
    # Set while the playbook's fixer is paused: what else has failed, and need not be paid for again.
    paused: tuple[Tried, ...] | None = None

    @property
    def status(self) -> Status:
        return Status.FAILED if self.reason else Status.RESOLVED


def claimed(report: Report, notes: str, *, new_attempt: bool) -> Fields:
    return _rewritten(report, Status.IN_PROGRESS, notes, attempts=attempts(report) + new_attempt)


def released(report: Report, notes: str | None = None) -> Fields:
    """Returns the fields of a report that is pending again, by default with the notes that the reporter gave it."""
    return _rewritten(report, Status.PENDING, reporter_notes(report) if notes is None else notes, released=True)


def waiting(report: Report, why: str) -> Fields:
    """Returns the fields of a report that says what it waits for. Anybody else's notes stay, below that."""
    notes = "\n\n".join(filter(None, (why, reporter_notes(report))))
    return _rewritten(report, report.status, notes, waiting=why, released=report.status is Status.PENDING or None)


def waiting_notes(report: Report) -> str:
    """Returns the part of the notes that `waiting` wrote, if it is still there."""
    why = report.resolver.get("waiting")
    return why if isinstance(why, str) and why in report.notes else ""


def without_waiting_notes(report: Report) -> str:
    why = waiting_notes(report)
    return report.notes.replace(why, "", 1).strip() if why else report.notes


def reopened(report: Report) -> Fields:
    fields = released(report)
    for key in ("bases", "untried_since"):
        fields["resolver"].pop(key, None)
    return fields


def finished(report: Report, outcome: Outcome, now: float) -> Fields:
    known = [setup_hash for setup_hash in setup_hashes(report) if setup_hash != outcome.setup_hash]
    gist = outcome.notes.gist
    fields = _rewritten(
        report,
        outcome.status,
        outcome.notes.text,
        next_step=outcome.notes.next_step,
        why=gist.why or None,
        remedy=gist.remedy or None,
        playbook=outcome.playbook,
        proof=outcome.proof,
        reason=outcome.reason,
        decision=outcome.decision,
        doubts=list(outcome.doubts) or None,
        duplicate_of=outcome.duplicate_of,
        regression_of=outcome.regression_of,
        bases=[*known, outcome.setup_hash][-_SETUPS_KEPT:] if outcome.reason in UNTRIED else None,
        paused=None if outcome.paused is None else {each.label: [each.reason, each.why] for each in outcome.paused},
    )
    if outcome.reason:
        return fields | {"failed_at": format_time(now)}
    return fields | {"resolved_at": format_time(now), "resolved_by": outcome.by}


def attempts(report: Report) -> int:
    count = report.resolver.get("attempts")
    return count if type(count) is int and count > 0 else 0


def setup_hashes(report: Report) -> list[str]:
    """Returns every set-up that could not try this report. With only the last, two configs would take turns forever."""
    stored = report.resolver.get("bases")
    return [setup_hash for setup_hash in stored if isinstance(setup_hash, str)] if isinstance(stored, list) else []


def untried_since(report: Report) -> float | None:
    """Returns when a report that could not be tried first failed. None if it has not, or if that cannot be read."""
    failed_at = report.fields.get("failed_at") if report.reason in UNTRIED else None
    times = (parse_time(each) for each in (report.resolver.get("untried_since"), failed_at))
    return min((each for each in times if each is not None), default=None)


def is_paused(report: Report) -> bool:
    """Whether the report failed because its fixer was paused or out of budget."""
    return report.reason == Reason.UNAVAILABLE and "paused" in report.resolver


def tried_before(report: Report) -> tuple[Tried, ...]:
    """Returns what had failed before the fixer was found paused, and need not be paid for again."""
    stored = report.resolver.get("paused")
    return tuple(
        Tried(playbook=name, reason=entry[0], why=str(entry[1]))
        for name, entry in (stored.items() if isinstance(stored, dict) else ())
        if isinstance(entry, list) and len(entry) == 2 and entry[0] in (Reason.NOT_FIXED, Reason.UNPROVEN)
    )


def is_our_claim(report: Report) -> bool:
    # Our block says whether we had finished or let go before somebody set in_progress.
    return "format" in report.resolver and not report.reason and not report.resolver.get("released")


def notes_are_ours(report: Report) -> bool:
    return report.resolver.get("notes_digest") == short_hash(report.notes)


def reporter_notes(report: Report) -> str:
    """Returns all that anyone but us has written in resolution_notes."""
    kept = report.resolver.get("reporter_notes")
    kept = kept if isinstance(kept, str) else ""
    notes = without_waiting_notes(report)
    if notes_are_ours(report) or notes.strip() in kept:
        return kept
    return notes if kept in notes else f"{kept}\n\n{notes}"


def _rewritten(report: Report, status: Status, notes: str, **block: Any) -> Fields:
    since = untried_since(report)
    ours = {
        "format": FORMAT,
        "attempts": attempts(report),
        "reporter_notes": reporter_notes(report) or None,
        "bases": setup_hashes(report) or None,
        # Each new look at it moves `failed_at`, which would make an old report seem recent.
        "untried_since": format_time(since) if since and block.get("reason", UNTRIED[0]) in UNTRIED else None,
        **block,
        "notes_digest": short_hash(notes),
    }
    # A reporter's template may carry these keys empty; a value in one is the trace of an earlier finish.
    fields = {key: value for key, value in report.fields.items() if key not in _FINISH_KEYS or not value}
    return fields | {
        "resolution_status": status.value,
        "resolution_notes": notes,
        "resolver": {key: value for key, value in ours.items() if value is not None},
    }
