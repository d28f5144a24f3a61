"""Hands reports from the ready queue to worker threads.

`Engine.step` calls `dispatch`, which takes the most urgent report whose lane has room. `_start` locks the repo's
checkout and builds the `Job`. On a worker's thread, `_work` calls `resolve(job)`: read resolver/resolve.py next.

A lane is a kind of work with its own number of workers: recipes, fixers, or outcomes that need no command. A report
whose checkout is locked stays on the queue, and takes up no thread.

The resolver and the thread pool are imported on first use, since most runs from cron have nothing to resolve.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.config.repos import Repo, Setup
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.reports.folder.files import open_folder
from resolverd.reports.outcome import Outcome
from resolverd.reports.policy import Lane
from resolverd.reports.report import report_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.notifications.events import OutboxWriter
from resolverd.util.locks import OwnedLock

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from resolverd.resolver.job import Job

# None if the report has not ended: it is postponed, gone, claimed by another process, or due in another lane.
WorkerResult = Outcome | Exception | None
# Only a ceiling. Each lane's limit is kept by counting, so that a reload can change it.
_MAX_THREADS = 300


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
        self._our_checkouts: dict[Path, OwnedLock] = {}
        # The checkouts that we want and another process has locked, and since when.
        self.locked_out: dict[Path, float] = {}

    def dispatch(self, setup: Setup, ledger: Ledger, repo_at: Callable[[Path], Repo]) -> None:
        """Starts reports, the most urgent first, until no more can start."""
        self._our_checkouts = {path: lock for path, lock in self._our_checkouts.items() if lock.held}
        limits = {Lane.RECIPE: setup.config.workers, Lane.FIXER: setup.config.agent_workers, Lane.ANSWER: 1}
        refused: set[Path] = set()
        while queued := self._most_urgent(limits, refused):
            if not self._start(queued, repo_at(queued.repo), setup, ledger):
                refused.add(queued.repo)
        self.locked_out = {path: self.locked_out.get(path, time.monotonic()) for path in refused}

    def _most_urgent(self, limits: dict[Lane, int], refused: set[Path]) -> QueuedReport | None:
        # Over all lanes with room, so that a stream of recipes cannot keep a checkout from a more severe bug.
        ready, locked = self._ready_queue, self._our_checkouts.keys() | refused
        lanes = [lane for lane in ready.lanes_in_demand() if ready.running_in(lane) < limits[lane]]
        firsts = (ready.first(lane, skipping=() if lane is Lane.ANSWER else locked) for lane in lanes)
        return min(filter(None, firsts), default=None)

    def _start(self, queued: QueuedReport, repo: Repo, setup: Setup, ledger: Ledger) -> bool:
        """Gives the report to a worker. Returns False if another process has locked the checkout."""
        from resolverd.resolver.job import Job, StopToken

        with contextlib.ExitStack() as held:
            checkout, failure = None, None
            try:
                folder = open_folder(repo.report_folder, repo.path)
                if folder:
                    held.enter_context(folder)
                if folder and queued.lane is not Lane.ANSWER:
                    if not (checkout := folder.lock_checkout()):
                        return False
                    held.callback(checkout.close)
                    checkout.on_close = self._wake
                    self._our_checkouts[repo.path] = checkout
            except Exception as error:
                folder, failure = None, error
            self._ready_queue.start(queued)
            if folder is None:
                self._on_finished(queued, failure)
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
                stop=StopToken(self._stop, ledger.state.cancel_request(key)),
            )
            self._thread_pool().submit(self._work, queued, job, held.pop_all())
        return True

    def _work(self, queued: QueuedReport, job: "Job", held: contextlib.ExitStack) -> None:
        """Resolves the report on a worker's thread. `held` then closes the folder and unlocks the checkout."""
        result: WorkerResult = None
        try:
            with held:
                from resolverd.resolver.resolve import resolve

                result = resolve(job)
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
