"""What a report needs, and when. Pure decisions: they are handed the time, and never wait or write."""

from dataclasses import dataclass
from enum import Enum, auto

from resolverd.reports import outcome
from resolverd.reports.progress import Progress
from resolverd.reports.report import SEVERITIES, Report, Status

WAITER_SECONDS = 300
FOREIGN_CLAIM_SECONDS = 3600
_LONGEST_PAUSE = 30


class Need(Enum):
    NOTHING = auto()
    # It is finished, but lies in the wrong folder.
    MOVE = auto()
    WORK = auto()


class Lane(Enum):
    # Answers that need no command. They have a thread of their own, so that a no never waits behind a slow recipe.
    ANSWER = auto()
    RECIPE = auto()
    # Hooks and agents.
    FIXER = auto()


@dataclass(frozen=True, slots=True)
class Wait:
    until: float


def rank(report: Report, filed_at: float) -> tuple[int, float]:
    """Lowest first: by severity, then the oldest."""
    return SEVERITIES.index(report.severity), filed_at


def need(report: Report, *, modified_at: float, progress: Progress | None, setup_hash: str, now: float) -> Need | Wait:
    """For a report that no living process has claimed. `basis` sums up the set-up that would try it."""
    if report.status is Status.RESOLVED:
        return Need.MOVE
    if report.status is Status.FAILED:
        return Need.WORK if _is_untried(report) and setup_hash not in outcome.bases(report) else Need.NOTHING
    if report.status is Status.IN_PROGRESS and not _is_our_claim(report):
        # The file's time tells when they took it; the report's own is when it was filed, perhaps days before.
        abandoned_at = modified_at + FOREIGN_CLAIM_SECONDS
        if now < abandoned_at:
            return Wait(abandoned_at)
    return due(progress, now)


def due(progress: Progress | None, now: float) -> Need | Wait:
    # A time further off than we ever set means that the clock went back.
    if progress and now < progress.not_before <= now + WAITER_SECONDS:
        return Wait(progress.not_before)
    return Need.WORK


def retry_time(since: float, now: float) -> float | None:
    """Pauses that double, or None once another would risk leaving the waiter with no answer."""
    waited = abs(now - since)
    pause = min(max(waited, 1), _LONGEST_PAUSE)
    return now + pause if waited + pause < WAITER_SECONDS - _LONGEST_PAUSE else None


def _is_untried(report: Report) -> bool:
    rewritten_by_hand = "notes_digest" in report.resolver and not outcome.notes_are_ours(report)
    return report.reason in outcome.UNTRIED and not rewritten_by_hand


def _is_our_claim(report: Report) -> bool:
    """Our block says whether we had finished or let go before somebody set in_progress."""
    return "format" in report.resolver and not report.reason and not report.resolver.get("released")
