"""Looks once a second at the reports that have not started: gives those a no that can have one, and tells the rest why.

A report that starts within that second, or moves up a quick queue, costs no write.
"""

import contextlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from resolverd.config.playbook import FixerKind
from resolverd.config.repos import Repo, Setup
from resolverd.daemon.dispatcher import Dispatcher
from resolverd.daemon.obstacles import OTHER_PROCESS
from resolverd.daemon.paused_reports import PAUSED
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.daemon.repo_monitor import RepoMonitor
from resolverd.daemon.waiting_notes import Waiter, WaitingNotes
from resolverd.errors import ResolverdError
from resolverd.reports.policy import Lane
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.notifications.events import OutboxWriter

_REVIEW_SECONDS = 1
# A lane that starts this many reports a second is quick. Its reports are told only after the longer wait.
_QUICK_RATE, _LONG_WAIT_SECONDS = 5, 120
# So many of a repo's reports in each lane name what is in their way, and are rewritten whenever that changes.
_NEAR_FRONT = 10
# Notes are written for this long at a time, with as long a rest, so that new reports are not held up.
_WRITE_SECONDS = 0.02
_CLOSE_SECONDS = 2
_STOPPED = "resolverd was stopped, and takes this up when it next runs"


class Waiting:
    def __init__(
        self,
        monitors: Mapping[Path, RepoMonitor],
        ready_queue: ReadyQueue,
        dispatcher: Dispatcher,
        reread: Callable[[Path, str], None],
    ) -> None:
        self._monitors, self._ready_queue, self._dispatcher, self._reread = monitors, ready_queue, dispatcher, reread
        self._reviewed_at = self._write_at = time.monotonic()
        # How many reports each lane had started at the last review, if any were queued for it then.
        self._starts: Counter[Lane] = Counter()
        # The notes to write, the most urgent last: a repo's notes, a report's path, and its cause.
        self._unwritten: list[tuple[WaitingNotes, str, str]] = []
        # The engine adds each repo that it reads, so that a review need not visit a thousand idle ones.
        self.repos_to_review: set[Path] = set()

    def seconds_until_due(self) -> float:
        """Without a queue, the steps that follow each sweep are often enough."""
        if not self._unwritten and not self._ready_queue:
            return math.inf
        return max((self._write_at if self._unwritten else self._reviewed_at + _REVIEW_SECONDS) - time.monotonic(), 0)

    def review_if_due(self, setup: Setup, ledger: Ledger) -> bool:
        """Returns whether it was due. It must follow a `dispatch`, so that whatever is queued really cannot start."""
        now = time.monotonic()
        if now - self._reviewed_at < _REVIEW_SECONDS:
            return False
        queued = [*self._ready_queue.waiting(), *self._ready_queue.running_in(Lane.MATCH)]
        self._unwritten = [*self._review_queue(queued, now), *self._other_causes(now - _REVIEW_SECONDS)][::-1]
        self._reconsider_fixers(queued, setup, ledger)
        self._starts = Counter({lane: self._dispatcher.starts[lane] for lane in {each.lane for each in queued}})
        self._reviewed_at = now
        return True

    def write_if_due(self) -> None:
        if self._unwritten and time.monotonic() >= self._write_at:
            self._write(time.monotonic() + _WRITE_SECONDS)
            self._write_at = time.monotonic() + _WRITE_SECONDS

    def leave_to_other_process(self, repo: Path) -> None:
        """Takes the reports that need the repo's checkout off the queue for good."""
        if notes := self._notes_of(repo):
            for queued in self._ready_queue.waiting():
                if queued.repo == repo and queued.lane.needs_checkout:
                    notes.write(queued.path, OTHER_PROCESS)
        self._ready_queue.skip_checkout(repo)

    def close(self, *, was_stopped: bool) -> None:
        """Leaves notes that stay true once this process has gone."""
        if was_stopped:
            told = (each for each in self._waiters() if each[2].written and each[2].cause != PAUSED)
            self._unwritten = [(notes, path, _STOPPED) for notes, path, _ in told]
        else:
            self._unwritten = list(self._other_causes(math.inf))
        self._write(time.monotonic() + _CLOSE_SECONDS)

    def _review_queue(self, queued: list[QueuedReport], now: float) -> list[tuple[WaitingNotes, str, str]]:
        """Has the playbooks of slow lanes asked whether they decline, and returns the notes that are out of date."""
        lines: dict[tuple[Path, Lane], list[QueuedReport]] = defaultdict(list)
        for each in queued:
            lines[each.repo, each.lane].append(each)
        to_ask, to_write = [], []
        for (repo, lane), line in lines.items():
            notes, obstacle = self._notes_of(repo), self._dispatcher.obstacle(repo, lane)
            has_stalled = now - obstacle.since >= _REVIEW_SECONDS
            is_slow = has_stalled or self._is_slow(lane, now)
            to_ask += [each for each in line if is_slow and each.may_decline]
            for place, each in enumerate(sorted(line, key=lambda each: (each.rank, each.path))):
                waiter = notes.waiters.get(each.path) if notes else None
                patience = _REVIEW_SECONDS if is_slow else _LONG_WAIT_SECONDS
                if notes and waiter and (waiter.written or now - waiter.since >= patience):
                    cause = obstacle.describe(lane, is_near_front=has_stalled and place < _NEAR_FRONT)
                    to_write += [(each, (notes, each.path, cause))] if cause != waiter.written else []
        self._ready_queue.ask_ahead(to_ask)
        return [notes for _, notes in sorted(to_write, key=lambda each: each[0])]

    def _is_slow(self, lane: Lane, now: float) -> bool:
        started = self._dispatcher.starts[lane] - self._starts[lane]
        return lane in self._starts and started < _QUICK_RATE * (now - self._reviewed_at)

    def _other_causes(self, read_before: float) -> Iterator[tuple[WaitingNotes, str, str]]:
        """Yields the notes that are out of date, of the reports that wait off the queue."""
        for notes, path, waiter in self._waiters():
            is_due = waiter.since <= read_before or waiter.cause == PAUSED
            if is_due and waiter.cause and waiter.cause != waiter.written:
                yield notes, path, waiter.cause

    def _waiters(self) -> Iterator[tuple[WaitingNotes, str, Waiter]]:
        for repo in list(self.repos_to_review):
            if (notes := self._notes_of(repo)) and notes.waiters:
                yield from ((notes, path, waiter) for path, waiter in notes.waiters.items())
            else:
                self.repos_to_review.remove(repo)

    def _write(self, deadline: float) -> None:
        while self._unwritten and time.monotonic() < deadline:
            notes, path, cause = self._unwritten.pop()
            waiter = notes.waiters.get(path)
            running = self._ready_queue.running.get((notes.repo.path, waiter.digest)) if waiter else None
            if self._notes_of(notes.repo.path) is notes and (running is None or running.lane is Lane.MATCH):
                notes.write(path, cause)

    def _notes_of(self, repo: Path) -> WaitingNotes | None:
        return self._monitors[repo].waiting_notes if repo in self._monitors else None

    def _reconsider_fixers(self, queued: list[QueuedReport], setup: Setup, ledger: Ledger) -> None:
        """Has reports decided again whose fixer has reached its cap, been paused or gone since they were queued."""
        wanted = {(each.repo, each.fixer) for each in queued if each.fixer}
        out = {(repo, kind) for repo, kind in wanted if _is_out(self._monitors[repo].repo, kind, setup, ledger)}
        for each in queued:
            if (each.repo, each.fixer) in out:
                self._reread(each.repo, each.path)


def _is_out(repo: Repo, kind: FixerKind, setup: Setup, ledger: Ledger) -> bool:
    """Whether the fixer cannot run. One whose program is missing is paused, as it would be by its first run."""
    from resolverd.fixes.agents.fixer import fixer_of, pause_fixer, why_missing, why_unavailable

    with contextlib.suppress(ResolverdError, OSError):  # A worker will meet the error, and report it.
        fixer = fixer_of(repo, kind)
        if why := why_missing(fixer):
            outbox_writer = OutboxWriter(setup.config.notify, ledger.outbox)
            pause_fixer(fixer, f"start failure: {why}", ledger.budget, outbox_writer)
        return why_unavailable(fixer, ledger.budget, time.time()) is not None
    return False
