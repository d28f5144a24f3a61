"""Spaces out the requests to one service, over every run and every process of a state_dir."""

import contextlib
import math
from dataclasses import dataclass

from resolverd import log
from resolverd.config.state_dir import StateDir
from resolverd.errors import DamagedError
from resolverd.reports.report import short_hash
from resolverd.state.records import RecordStore
from resolverd.util.times import parse_time

_DEFAULT_HOLD, LONGEST_HOLD = 60, 3600
# So many launches or cancels may go ahead of their turn. The polls after them wait the longer.
_BURST = 5


@dataclass(frozen=True, slots=True)
class _Times:
    next_turn: float = 0
    held_until: float = 0


@dataclass(frozen=True, slots=True)
class _Guess:
    seconds: float


class RateLimit:
    def __init__(self, state: StateDir, api_url: str) -> None:
        self._store, self._name = RecordStore(state, "pace", _Times), short_hash(api_url)
        self._guesses = RecordStore(state, "guess", _Guess)

    def free_at(self, now: float, gap: float = 0, *, is_urgent: bool = False) -> float:
        """Returns when the next request may go, with `gap` seconds between requests."""
        times = self._times(now, gap)
        return max(times.held_until, times.next_turn - (_BURST - 1) * gap * is_urgent)

    def is_held(self, now: float) -> bool:
        return self._times(now, 0).held_until > now

    def spend(self, now: float, gap: float) -> None:
        times = self._times(now, gap)
        self._store.put(self._name, _Times(max(times.next_turn, now) + gap, times.held_until))

    def hold(self, until: float) -> None:
        self._store.put(self._name, _Times(0, until))

    def next_guess(self) -> float:
        """Returns the seconds to wait for a limit of no stated length. They double each time, as GitHub asks."""
        seconds: float = _DEFAULT_HOLD
        with contextlib.suppress(DamagedError):
            if last := self._guesses.get(self._name):
                seconds = min(2 * last.seconds, LONGEST_HOLD)
        self._guesses.put(self._name, _Guess(seconds))
        return seconds

    def forget_guess(self) -> None:
        self._guesses.remove(self._name)

    def _times(self, now: float, gap: float) -> _Times:
        try:
            times = self._store.get(self._name) or _Times()
        except DamagedError:
            # Unlike other records this one is safe to lose: at worst the service asks us to wait once more.
            log.warning("rate-limit-reset", file=self._store.path(self._name), cause="it was damaged")
            self._store.put(self._name, times := _Times())
        # A time further off than we ever set means that the clock went back.
        return _Times(
            times.next_turn if times.next_turn <= now + (_BURST + 1) * gap else 0,
            times.held_until if times.held_until <= now + LONGEST_HOLD + 1 else 0,
        )


def hold_seconds(retry_after: str | None, now: float, longest: float = LONGEST_HOLD) -> float:
    """Returns the wait that a Retry-After header gives as seconds or a date, or a minute if it makes no sense."""
    try:
        seconds = float(retry_after or "")
    except ValueError:
        date = parse_time(retry_after)
        seconds = max(date - now, 0) if date else -1
    return min(seconds, longest) if math.isfinite(seconds) and seconds >= 0 else _DEFAULT_HOLD
