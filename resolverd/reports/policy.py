"""What a report can need, the lanes that serve it, and the order and times at which it is taken."""

from dataclasses import dataclass, field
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
    # Matching a report whose patterns are too slow for the engine's thread.
    MATCH = auto()
    # Asking a playbook whether it declines, while its own lane has no worker free.
    WHEN = auto()
    # Examining a checkout. It only reads, so it waits for no recipe.
    CHECKUP = auto()
    RECIPE = auto()
    # Work that lasts as long as the repo's checks do, and has no fixer: landings, isolated recipes and `earlier-fix`.
    CHECKS = auto()
    # Hooks and agents.
    FIXER = auto()

    @property
    def needs_checkout(self) -> bool:
        return self not in (Lane.ANSWER, Lane.MATCH, Lane.CHECKUP)


@dataclass(frozen=True, slots=True)
class Wait:
    until: float
    # For the report's notes. Empty if they say it already.
    why: str = field(default="", compare=False)


def rank(report: Report, filed_at: float) -> tuple[int, float]:
    """Returns a sort key: the gravest first, then the oldest."""
    return SEVERITIES.index(report.severity), filed_at


def retry_time(since: float, now: float) -> float | None:
    """Returns when to try again, after a pause that doubles. None once the reporter might give up first."""
    waited = abs(now - since)
    pause = min(max(waited, 1), _LONGEST_PAUSE)
    return now + pause if waited + pause < REPORTER_SECONDS - _LONGEST_PAUSE else None
