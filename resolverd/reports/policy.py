"""What a report can need, the lanes that serve it, and the order and times at which it is taken."""

from dataclasses import dataclass
from enum import Enum, auto

from resolverd.reports.report import SEVERITIES, Report

# How long a reporter waits for its outcome.
REPORTER_SECONDS = 300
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
    """Returns a sort key: the gravest first, then the oldest."""
    return SEVERITIES.index(report.severity), filed_at


def retry_time(since: float, now: float) -> float | None:
    """Returns when to try again, after a pause that doubles. None once the reporter might give up first."""
    waited = abs(now - since)
    pause = min(max(waited, 1), _LONGEST_PAUSE)
    return now + pause if waited + pause < REPORTER_SECONDS - _LONGEST_PAUSE else None
