"""Hands reports from the ready queue to worker threads.

`Engine.step` calls `dispatch`, which takes the most urgent report whose lane has room. `_start` locks the repo's
checkout and builds the `Job`. On a worker's thread, `_work` calls `resolve(job)`: read resolver/resolve.py next.

A lane is a kind of work with its own number of workers; `Lane` lists them. A report whose checkout is locked stays on
the queue, and takes up no thread.

The resolver and the thread pool are imported on first use, since most runs from cron have nothing to resolve.
"""

import contextlib
import functools
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd import log
from resolverd.config.repos import Repo, Setup
from resolverd.daemon.obstacles import Cause, Obstacle
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.outcome import Outcome
from resolverd.reports.policy import Lane
from resolverd.reports.report import report_key, short_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.notifications.events import OutboxWriter
from resolverd.util.locks import OwnedLock

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from resolverd.resolver.job import Backlog, Job
    from resolverd.resolver.plan import MatchCache


@dataclass(frozen=True, slots=True)
class Matched:
    """What the MATCH lane found, which holds only for that `Repo`."""

    repo: Repo
    cache: "MatchCache"


# None if the report has not ended: it is postponed, gone, claimed by another process, or due in another lane.
WorkerResult = Outcome | Matched | Exception | None
# Only a ceiling. Each lane's limit is kept by counting, so that a reload can change it.
_MAX_THREADS = 300
# These lanes give each repo one worker, so that a slow repo holds up only itself. The number is of repos at once.
_ONE_PER_REPO = {Lane.MATCH: 8, Lane.WHEN: 16, Lane.CHECKUP: 8, Lane.CHECKS: 16}
# A fixer's worker is kept this long for a more urgent report that is still being examined.
_RESERVE_SECONDS = 10
_MOST_EXAMINED_AHEAD = 50


class Dispatcher:
    def __init__(
        self,
        ready_queue: ReadyQueue,
        stop: threading.Event,
        on_finished: Callable[[QueuedReport, WorkerResult], None],
        wake: Callable[[], None],
    ) -> None:
        """A worker's thread calls `on_finished` when it is done, and `wake` when it unlocks a checkout."""
        self._ready_queue, self._stop, self._on_finished, self._wake = ready_queue, stop, on_finished, wake
        self._pool: ThreadPoolExecutor | None = None
        self._our_checkouts: dict[Path, tuple[OwnedLock, QueuedReport]] = {}
        self._backlogs: dict[Path, Backlog] = {}
        self._limits: dict[Lane, int] = {}
        # When each running report started, and how many each lane has started in all.
        self._started_at: dict[tuple[Path, str], float] = {}
        self.starts: Counter[Lane] = Counter()
        # The checkouts that we want and another process has locked, and since when.
        self.locked_out: dict[Path, float] = {}

    def dispatch(self, setup: Setup, ledger: Ledger, repo_at: Callable[[Path], Repo]) -> None:
        """Starts reports, the most urgent first, until no more can start."""
        # Whoever has a checkout may change what was found in it.
        for path in self._our_checkouts:
            self._backlogs.pop(path, None)
        self._our_checkouts = {path: held for path, held in self._our_checkouts.items() if held[0].held}
        self._started_at = {key: self._started_at[key] for key in self._ready_queue.running}
        self._limits = {Lane.RECIPE: setup.config.workers, Lane.FIXER: setup.config.agent_workers, Lane.ANSWER: 1}
        self._limits |= _ONE_PER_REPO
        refused: set[Path] = set()
        while queued := self._most_urgent(refused):
            if not self._start(queued, repo_at(queued.repo), setup, ledger):
                refused.add(queued.repo)
        self.locked_out = {path: self.locked_out.get(path, time.monotonic()) for path in refused}

    def obstacle(self, repo: Path, lane: Lane) -> Obstacle:
        """Returns what kept the repo's reports in that lane from starting, at the last `dispatch`."""
        if lane.needs_checkout and repo in self._our_checkouts:
            holder = self._our_checkouts[repo][1]
            return Obstacle(Cause.CHECKOUT, self._started_at[repo, holder.digest], holder.error_id)
        if lane.needs_checkout and repo in self.locked_out:
            return Obstacle(Cause.OTHER_PROCESS, self.locked_out[repo])
        running = self._ready_queue.running_in(lane)
        if own := [each for each in running if each.repo == repo and lane in _ONE_PER_REPO]:
            return Obstacle(Cause.OWN_REPO, self._started_at[repo, own[0].digest], own[0].error_id)
        starts = (self._started_at[each.repo, each.digest] for each in running)
        return Obstacle(Cause.WORKERS, max(starts, default=time.monotonic()))

    def _most_urgent(self, refused: set[Path]) -> QueuedReport | None:
        # Over all lanes with room, so that a stream of recipes cannot keep a checkout from a more severe bug.
        ready, locked = self._ready_queue, self._our_checkouts.keys() | refused
        firsts = []
        for lane in ready.lanes_in_demand():
            if len(running := ready.running_in(lane)) < self._limits[lane]:
                served = {each.repo for each in running if lane in _ONE_PER_REPO}
                first = ready.first(lane, skipping=served | locked if lane.needs_checkout else served)
                if first and len(running) + self._workers_reserved(lane, first) < self._limits[lane]:
                    firsts.append((first, lane))
        if not firsts:
            return None
        # A report that can have a worker in its own lane is not asked ahead.
        first, lane = min(firsts, key=lambda each: (each[0], each[1] is Lane.WHEN))
        return replace(first, lane=lane) if lane is Lane.WHEN else first

    def _workers_reserved(self, lane: Lane, first: QueuedReport) -> int:
        """Checkups end in any order, so a minor bug could otherwise take the last worker or the day's last run."""
        if lane is not Lane.FIXER:
            return 0
        recently = time.monotonic() - _RESERVE_SECONDS
        examined = self._ready_queue.running_in(Lane.CHECKUP)
        return sum(each < first and self._started_at[each.repo, each.digest] > recently for each in examined)

    def _start(self, queued: QueuedReport, repo: Repo, setup: Setup, ledger: Ledger) -> bool:
        """Gives the report to a worker. Returns False if another process has locked the checkout."""
        from resolverd.resolver.job import Job, StopToken

        with contextlib.ExitStack() as held:
            checkout, failure = None, None
            try:
                folder = open_folder(repo.report_folder, repo.path)
                if folder:
                    held.enter_context(folder)
                if folder and queued.lane.needs_checkout:
                    if not (checkout := folder.lock_checkout()):
                        return False
                    held.callback(checkout.close)
                    checkout.on_close = self._wake
                    self._our_checkouts[repo.path] = checkout, queued
            except Exception as error:
                folder, failure = None, error
            self._ready_queue.start(queued)
            self._started_at[queued.repo, queued.digest] = time.monotonic()
            self.starts[queued.lane] += 1
            if folder is None:
                self._on_finished(queued, failure)
                return True
            if queued.lane is Lane.MATCH:
                match = functools.partial(_match, repo, folder, queued.path)
                self._thread_pool().submit(self._work, queued, match, held.pop_all())
                return True
            key = report_key(repo.path, queued.digest)
            job = Job(
                key=key,
                repo=repo,
                folder=folder,
                path=queued.path,
                digest=queued.digest,
                lane=queued.lane,
                match_cache=queued.match_cache,
                checkout=checkout,
                ledger=ledger,
                outbox_writer=OutboxWriter(setup.config.notify, ledger.outbox),
                stop=StopToken(self._stop, ledger.state.cancel_request(key), repo.main and repo.path),
                backlog=self._backlog_after(queued),
            )
            self._thread_pool().submit(self._work, queued, functools.partial(_resolve, job), held.pop_all())
        return True

    def _backlog_after(self, queued: QueuedReport) -> "Backlog":
        from resolverd.resolver.job import Backlog

        if queued.lane is not Lane.CHECKUP or queued.repo in self._our_checkouts:
            return Backlog()
        paths = [each.path for each in self._ready_queue.next_of(queued.repo, queued.lane, _MOST_EXAMINED_AHEAD)]
        backlog = replace(self._backlogs.pop(queued.repo, Backlog()), paths=paths)
        if paths:
            self._backlogs[queued.repo] = backlog
        return backlog

    def _work(self, queued: QueuedReport, task: Callable[[], WorkerResult], held: contextlib.ExitStack) -> None:
        """Runs the task on a worker's thread. `held` then closes the folder and unlocks the checkout."""
        result: WorkerResult = None
        try:
            with held:
                result = task()
        except Exception as error:
            result = error
        self._on_finished(queued, result)

    def _thread_pool(self) -> "ThreadPoolExecutor":
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(_MAX_THREADS, "worker")
        return self._pool

    def join(self) -> None:
        if self._pool:
            self._pool.shutdown()


def _resolve(job: "Job") -> Outcome | None:
    from resolverd.resolver.resolve import resolve

    with log.bound(key=short_key(job.key)):
        return resolve(job)


def _match(repo: Repo, folder: Folder, path: str) -> Matched | None:
    from resolverd.resolver.plan import match_report

    filed = read_if_report(folder, path)
    return Matched(repo, match_report(repo, filed.report)) if filed else None
