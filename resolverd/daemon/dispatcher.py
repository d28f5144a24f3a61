"""Starts the agenda's reports on their lanes. A report whose checkout is locked waits here, and holds no thread."""

import contextlib
import functools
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

Ending = Outcome | Exception | None
_MOST_THREADS = 300


class Dispatcher:
    def __init__(
        self,
        ready_queue: ReadyQueue,
        stop: threading.Event,
        on_end: Callable[[QueuedReport, Ending], None],
        wake: Callable[[], None],
    ) -> None:
        """`on_end`, and `wake` when a checkout comes free, are called from a worker's thread."""
        self._ready_queue, self._stop, self._on_end, self._wake = ready_queue, stop, on_end, wake
        self._pool: ThreadPoolExecutor | None = None
        self._checkouts: dict[Path, OwnedLock] = {}
        # Since when another process has had each checkout that we want.
        self.locked_out: dict[Path, float] = {}

    def dispatch(self, setup: Setup, ledger: Ledger, repo_at: Callable[[Path], Repo]) -> None:
        self._checkouts = {path: lock for path, lock in self._checkouts.items() if lock.held}
        refused: set[Path] = set()
        widths = {Lane.RECIPE: setup.config.workers, Lane.FIXER: setup.config.agent_workers, Lane.ANSWER: 1}
        while queued := self._next(widths, refused):
            if not self._start(queued, repo_at(queued.repo), ledger, OutboxWriter(setup.config.notify, ledger.outbox)):
                refused.add(queued.repo)
        self.locked_out = {path: self.locked_out.get(path, time.monotonic()) for path in refused}

    def join(self) -> None:
        if self._pool:
            self._pool.shutdown()

    def _workers(self) -> "ThreadPoolExecutor":
        """Threads are made as they are needed; each lane's width is kept by counting, so a reload can change it."""
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(_MOST_THREADS, "worker")
        return self._pool

    def _next(self, widths: dict[Lane, int], refused: set[Path]) -> QueuedReport | None:
        """The best over all lanes with room, so that a stream of recipes cannot keep a checkout from a graver bug."""
        open_lanes = [
            lane for lane in self._ready_queue.lanes_in_demand() if self._ready_queue.running_in(lane) < widths[lane]
        ]
        firsts = (self._ready_queue.first(lane, functools.partial(self._is_free, lane, refused)) for lane in open_lanes)
        return min(filter(None, firsts), default=None)

    def _is_free(self, lane: Lane, refused: set[Path], repo: Path) -> bool:
        return lane is Lane.ANSWER or (repo not in self._checkouts and repo not in refused)

    def _start(self, queued: QueuedReport, repo: Repo, ledger: Ledger, outbox_writer: OutboxWriter) -> bool:
        """False if another process has the checkout."""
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
                    self._checkouts[repo.path] = checkout
            except Exception as error:
                folder, failure = None, error
            self._ready_queue.start(queued)
            if folder is None:
                self._on_end(queued, failure)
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
                outbox_writer=outbox_writer,
                stop=StopToken(self._stop, ledger.state.cancel_request(key)),
            )
            self._workers().submit(self._work, queued, job, held.pop_all())
        return True

    def _work(self, queued: QueuedReport, job: "Job", held: contextlib.ExitStack) -> None:
        ending: Ending = None
        try:
            with held:
                # Most runs from cron have nothing to resolve.
                from resolverd.resolver.resolve import resolve

                ending = resolve(job)
        except Exception as error:
            ending = error
        self._on_end(queued, ending)
