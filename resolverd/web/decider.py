"""Carries out the page's decisions on threads, since one may take as long as the checks, and keeps their results."""

import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.errors import explain
from resolverd.operations.error_rows import ErrorRow
from resolverd.redact import redact

# These change the checkout, so in one repo they take turns. The rest need not wait for them.
_IN_CHECKOUT = ("accept", "undo")
_MOST_IN_CHECKOUTS = 4
# How long an open page shows that all went well, and how long a page that is just opening may still show any result.
_GOOD_NEWS_SECONDS, _OPENING_SECONDS = 8, 1


@dataclass(frozen=True, slots=True)
class Result:
    error: ErrorRow
    message: str
    is_refusal: bool


@dataclass(eq=False)
class Batch:
    """One press of a button: an action on one error or several."""

    number: int
    action: str
    reason: str
    errors: Sequence[ErrorRow]
    results: list[Result] = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)
    # When a page first showed how it ended, and whether one was opened with that on it.
    shown_at: float | None = None
    was_opened: bool = False

    @property
    def refusals(self) -> list[Result]:
        return [each for each in self.results if each.is_refusal]

    @property
    def keys_left(self) -> set[str]:
        done = {each.error.lead.key for each in self.results}
        return {row.key for error in self.errors if error.lead.key not in done for row in error.reports}

    def is_old_news(self, now: float, *, is_refresh: bool) -> bool:
        if self.shown_at is None:
            return False
        if is_refresh:
            return not self.refusals and now - self.shown_at > _GOOD_NEWS_SECONDS
        return self.was_opened or now - self.shown_at > _OPENING_SECONDS


class Decider:
    def __init__(self, decide: Callable[[str, ErrorRow, str], str], stopping: threading.Event) -> None:
        """`decide` takes an action, an error and the person's reason, and returns a sentence or raises."""
        self._decide, self._stopping = decide, stopping
        self._batches: list[Batch] = []
        self._turns: dict[tuple[Path, str], deque[tuple[Batch, ErrorRow]]] = {}
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._checkouts = threading.Semaphore(_MOST_IN_CHECKOUTS)

    def start(self, action: str, errors: Sequence[ErrorRow], reason: str) -> Batch:
        """Returns at once. What is being done already is not started again."""
        with self._lock:
            for batch in (each for each in self._batches if each.action == action and not each.ended.is_set()):
                keys = {row.key for error in batch.errors for row in error.reports}
                if not (errors := [error for error in errors if error.lead.key not in keys]):
                    return batch
            batch = Batch(next(self._numbers), action, reason, errors)
            # Of what went well only the latest is news.
            self._batches = [*(each for each in self._batches if each.refusals or not each.ended.is_set()), batch]
            for error in errors:
                place = error.lead.repo, "checkout" if action in _IN_CHECKOUT else action
                if place not in self._turns:
                    self._turns[place] = deque()
                    # Not a daemon thread, so that a landing is finished before the process ends.
                    threading.Thread(target=self._work, args=[place], name="decider", daemon=False).start()
                self._turns[place].append((batch, error))
            return batch

    def under_way(self) -> dict[str, str]:
        """Returns the action that is being done, or waits its turn, by the key of each report that has one."""
        with self._lock:
            return {key: batch.action for batch in self._batches for key in batch.keys_left}

    def news(self, *, is_refresh: bool) -> list[Batch]:
        """Returns what a page should tell of. A result is told once: the next page that is opened does not have it."""
        now = time.monotonic()
        with self._lock:
            self._batches = [each for each in self._batches if not each.is_old_news(now, is_refresh=is_refresh)]
            for batch in (each for each in self._batches if each.ended.is_set()):
                batch.shown_at, batch.was_opened = batch.shown_at or now, batch.was_opened or not is_refresh
            return list(self._batches)

    def _work(self, place: tuple[Path, str]) -> None:
        while True:
            with self._lock:
                if not self._turns[place]:
                    del self._turns[place]
                    return
                batch, error = self._turns[place].popleft()
            with self._checkouts if batch.action in _IN_CHECKOUT else contextlib.nullcontext():
                result = self._result(batch, error)
            with self._lock:
                batch.results.append(result)
                if len(batch.results) == len(batch.errors):
                    batch.ended.set()

    def _result(self, batch: Batch, error: ErrorRow) -> Result:
        if self._stopping.is_set():
            return Result(error, "resolverd stopped before its turn came", is_refusal=True)
        try:
            return Result(error, redact(self._decide(batch.action, error, batch.reason)), is_refusal=False)
        except Exception as problem:  # One error's trouble must not hold up the rest.
            return Result(error, redact(explain(problem, error.lead.repo)), is_refusal=True)
