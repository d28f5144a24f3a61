"""One request budget for each service, shared by every run and by every process of a state_dir."""

import math
from dataclasses import dataclass

from resolverd.config.state_dir import StateDir
from resolverd.reports.report import short_hash
from resolverd.state.records import RecordStore
from resolverd.util.times import parse_time

DEFAULT_HOLD, LONGEST_HOLD = 60, 3600
# So many launches or cancels may go ahead of their turn. The polls after them wait the longer.
_BURST = 5


@dataclass(frozen=True, slots=True)
class _Times:
    next_turn: float = 0
    held_until: float = 0


class RateLimit:
    def __init__(self, state: StateDir, api_url: str) -> None:
        self._shelf, self._name = RecordStore(state, "pace", _Times), short_hash(api_url)

    def free_at(self, now: float, gap: float = 0, *, is_urgent: bool = False) -> float:
        times = self._times(now, gap)
        return max(times.held_until, times.next_turn - (_BURST - 1) * gap * is_urgent)

    def is_held(self, now: float) -> bool:
        return self._times(now, 0).held_until > now

    def spend(self, now: float, gap: float) -> None:
        times = self._times(now, gap)
        self._shelf.put(self._name, _Times(max(times.next_turn, now) + gap, times.held_until))

    def hold(self, until: float) -> None:
        self._shelf.put(self._name, _Times(0, until))

    def _times(self, now: float, gap: float) -> _Times:
        """A time further off than we ever set means that the clock went back."""
        times = self._shelf.get(self._name) or _Times()
        return _Times(
            times.next_turn if times.next_turn <= now + (_BURST + 1) * gap else 0,
            times.held_until if times.held_until <= now + LONGEST_HOLD + 1 else 0,
        )


def hold_seconds(retry_after: str | None, now: float) -> float:
    """Retry-After is a number of seconds or a date."""
    try:
        seconds = float(retry_after or "")
    except ValueError:
        date = parse_time(retry_after) if "GMT" in (retry_after or "") else None
        seconds = max(date - now, 0) if date else -1
    return min(seconds, LONGEST_HOLD) if math.isfinite(seconds) and seconds >= 0 else DEFAULT_HOLD
