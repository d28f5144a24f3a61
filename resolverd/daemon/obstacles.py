"""What keeps a queued report from starting, and how its notes put that."""

from dataclasses import dataclass
from enum import Enum, auto

from resolverd.reports.policy import Lane
from resolverd.util.text import one_line

# True of every report but the first few in its repo, however the queue moves, so a backlog is written only once.
IN_LINE = "other reports are ahead of this one in the queue, for the checkout's lock or a free worker"
SLOW_PATTERNS = "this is being matched against the repo's playbooks, whose patterns are slow on its reports"
OTHER_PROCESS = "another resolverd process holds the checkout's lock"
_SETTINGS = {Lane.RECIPE: " for recipes (`workers`)", Lane.FIXER: " for hooks and agents (`agent_workers`)"}


class Cause(Enum):
    # One of our workers holds the checkout's lock, or another process does.
    CHECKOUT = auto()
    OTHER_PROCESS = auto()
    # The repo has its one worker in the lane.
    OWN_REPO = auto()
    WORKERS = auto()


@dataclass(frozen=True, slots=True)
class Obstacle:
    cause: Cause
    # By the monotonic clock.
    since: float
    # The id of the report that is in the way.
    holder: str = ""

    def describe(self, lane: Lane, *, is_near_front: bool) -> str:
        holder = f"the report {one_line(self.holder, 100)}" if self.holder else "another report"
        if lane is Lane.MATCH:
            return SLOW_PATTERNS
        if self.cause is Cause.OTHER_PROCESS:
            return OTHER_PROCESS
        if not is_near_front:
            return IN_LINE
        if self.cause is Cause.CHECKOUT:
            return f"the work on {holder} holds the checkout's lock"
        if self.cause is Cause.OWN_REPO and lane is Lane.CHECKUP:
            return f"the checkout is being examined for {holder}"
        if self.cause is Cause.OWN_REPO:
            return f"the repo's checks are in use for {holder}"
        return f"this is queued for a free worker; all those{_SETTINGS.get(lane, ' for its kind of work')} are busy"
