"""The daemon's main loop, which `run` (serve.py) and `once` (once.py) both drive by calling `Engine.step`.

A report's way from the file event to a worker:

1. The watcher calls `path_changed`. Whatever the events miss, `sweep` finds.
2. `step` has the repo's `RepoMonitor` pass the path to open_reports.py, which queues a report that needs work.
3. `step` calls `Dispatcher.dispatch`, which hands the most urgent report to a worker. Read dispatcher.py next.
4. The worker's result comes back to `_worker_finished`.

One thread owns all of this state. Other threads, and signal handlers, reach it through `post`.
"""

import contextlib
import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from resolverd import log
from resolverd.config.discovery import is_repo
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.daemon.dispatcher import Dispatcher, Matched, WorkerResult
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.prune import PruneResult
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.daemon.repo_monitor import KeepWatch, RepoMonitor
from resolverd.daemon.waiting import Waiting
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.remote.poller import Poller
from resolverd.reports.folder.claim_file import claim_path
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.index import INDEX_FILE
from resolverd.reports.folder.read import is_open_path, name_of
from resolverd.reports.outcome import Outcome
from resolverd.state import event_log
from resolverd.state.known_answers import index_archives
from resolverd.state.ledger.ledger import Ledger

SWEEP_SECONDS = 2
TICK_SECONDS = 0.025
# Each repo gets a full check once in this many sweeps, a few repos at a time.
_FULL_CHECK_EVERY = 60


class Engine:
    def __init__(self, setup: Setup, stop: threading.Event, *, retry_after: float) -> None:
        """`retry_after` is how many seconds a report is left alone after its worker raised an error."""
        self.stop, self._retry_after = stop, retry_after
        self.monitors: dict[Path, RepoMonitor] = {}
        self.problems, self.ready_queue = ProblemLog(), ReadyQueue()
        self.dispatcher = Dispatcher(
            self.ready_queue, stop, on_finished=functools.partial(self.post, self._worker_finished), wake=self.wake
        )
        self.waiting = Waiting(self.monitors, self.ready_queue, self.dispatcher, self.path_changed)
        self.poller = Poller(lambda: self.setup.state, self.active_repos, self.path_changed, self._post_problem, stop)
        self.keep_watch: KeepWatch = lambda repo, folder, inode: False
        self.is_setup_changing: Callable[[], bool] = lambda: False
        self.on_outcome: Callable[[Outcome], None] = lambda outcome: None
        self._swept_at, self._sweeps, self._has_lost_worktree = 0.0, 0, False
        self._tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        # For each repo, the paths that wait to be read, and the earliest time that any of them is due.
        self._changed: dict[Path, set[str | None]] = {}
        self._read_at: dict[Path, float] = {}
        self._unflushed: set[Path] = set()
        self._ledgers: dict[Path, Ledger] = {}
        self._clock_offset = time.time() - time.monotonic()
        self.use_setup(setup)

    # From the file event to a worker, and back.

    def path_changed(self, repo: Path, path: str | None) -> None:
        """Has the next step read this path of the report folder, or all of it for None. Safe from any thread."""
        self.post(self._note_event, repo, path)

    def step(self, timeout: float) -> None:
        """Waits for something to happen, reads what has changed, and starts every report that can start."""
        if self.has_pending_work or self.dispatcher.locked_out:
            timeout = min(timeout, TICK_SECONDS)
        self._run_posted_tasks(min(timeout, self.waiting.seconds_until_due()))
        self._read_changed(time.monotonic())
        # A pause holds from the moment that its command returns, not from the next sweep.
        if self.ready_queue and self._reread_trust_and_pauses():
            self.sweep(force=True)
        # A report that comes just after an edit waits the moment that it takes to load it.
        if not self.stop.is_set() and not (self.ready_queue and self.is_setup_changing()):
            self._dispatch()
            if self.waiting.review_if_due(self.setup, self.ledger):
                self._dispatch()
            self.waiting.write_if_due()
        self.flush()

    def _dispatch(self) -> None:
        self.dispatcher.dispatch(self.setup, self.ledger, lambda path: self.monitors[path].repo)

    def _run_posted_tasks(self, timeout: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._tasks.get(timeout=timeout)()
            for _ in range(self._tasks.qsize()):
                self._tasks.get_nowait()()

    def _note_event(self, repo: Path, path: str | None) -> None:
        # Most events for a running report are our own writes, and reading at once would slow its worker.
        is_running = any((each.repo, each.path) == (repo, path) for each in self.ready_queue.running.values())
        self._mark_changed(repo, [path], can_wait=is_running)

    def _mark_changed(self, repo: Path, paths: Iterable[str | None], *, can_wait: bool) -> None:
        due = time.monotonic() + TICK_SECONDS if can_wait else 0
        self._changed.setdefault(repo, set()).update(paths)
        self._read_at[repo] = min(self._read_at.get(repo, due), due)

    def _read_changed(self, now: float) -> None:
        """Has the monitors read the paths that are due. They put each report that needs work on the ready queue."""
        for repo in [repo for repo, due in self._read_at.items() if due <= now]:
            del self._read_at[repo]
            paths = self._changed.pop(repo)
            if monitor := self.monitors.get(repo):
                if None in paths:
                    monitor.scan()
                monitor.read(list(filter(None, paths)))
                self._unflushed.add(repo)

    def _worker_finished(self, queued: QueuedReport, result: WorkerResult) -> None:
        """Frees the report's place in its lane, and has its files read again in case it needs more work."""
        self.ready_queue.end(queued)
        self.poller.wake()
        subject, name = f"{queued.repo}:{queued.digest}", name_of(queued.path)
        reports = monitor.reports if (monitor := self.monitors.get(queued.repo)) else None
        # What fails because its worktree was removed is nobody's problem.
        if isinstance(result, Exception) and not (monitor.is_gone() if monitor else not is_repo(queued.repo)):
            self.problems.report(subject, explain(result, queued.repo))
            if reports:
                reports.hold(queued.digest, time.time() + self._retry_after, explain(result, queued.repo))
        else:
            self.problems.clear(subject)
        if isinstance(result, Matched) and reports and reports.repo is result.repo:
            reports.matches.remember(queued.path, result.cache)
        if isinstance(result, Outcome):
            self.on_outcome(result)
        paths = [*filter(is_open_path, (name, f"{PENDING}/{name}")), claim_path(queued.digest)]
        # A report that has its outcome only needs to leave pending.json, which costs less for many at a time.
        self._mark_changed(queued.repo, paths, can_wait=isinstance(result, Outcome))

    # What events miss, and what can wait a moment.

    def sweep(self, *, force: bool = False) -> None:
        """Finds new checkouts and checks each for changes. With `force`, scans even those that show none."""
        turn, self._sweeps = self._sweeps % _FULL_CHECK_EVERY, self._sweeps + 1
        force |= self._reread_trust_and_pauses()
        self._reset_if_clock_went_back()
        if turn == 0 or force or self._has_lost_worktree or not self.monitors or not self.setup.has_same_matches():
            self._discover_repos()
        for number, (path, monitor) in enumerate(self.monitors.items()):
            full_check = number % _FULL_CHECK_EVERY == turn
            if not force and not full_check and monitor.is_idle(self.keep_watch):
                continue
            if self.stop.is_set():
                break
            monitor.sweep(self.keep_watch, force=force, full_check=full_check)
            self.waiting.repos_to_review.add(path)
            self._has_lost_worktree |= monitor.reports is None and monitor.is_gone()
            if monitor.has_pending_work:
                self._unflushed.add(path)
        self._swept_at = time.monotonic()
        self.poller.wake()

    def sweep_if_older(self, seconds: float) -> None:
        if time.monotonic() - self._swept_at > seconds:
            self.sweep()

    @property
    def has_pending_work(self) -> bool:
        return bool(self._unflushed or self._changed)

    def flush(self, *, at_once: bool = False) -> None:
        """Rereads half-written files and repairs pending.json. With `at_once`, waits for no batch to fill."""
        if at_once:
            self._read_changed(math.inf)
        for repo in self._unflushed:
            self.monitors[repo].flush(at_once=at_once)
        self.waiting.repos_to_review |= self._unflushed
        self._unflushed = {repo for repo in self._unflushed if self.monitors[repo].has_pending_work}

    def record_pruning(self, result: PruneResult) -> None:
        for each in result.removed:
            log.info("pruned", file=each.file, error_id=each.error_id)
            self.path_changed(each.repo, each.path if is_open_path(each.path) else INDEX_FILE)
        for message in result.problems:
            self.problems.report(message, message)

    def _discover_repos(self) -> None:
        listings, self._has_lost_worktree = self.setup.listings(), False
        # A path can pass from one repo's worktree to another's, and must not keep the first one's trust.
        self._drop_repos(path for path, monitor in self.monitors.items() if monitor.listing != listings.get(path))
        for path, listing in listings.items():
            if path not in self.monitors:
                self.monitors[path] = RepoMonitor(listing, self.setup, self.ledger, self.ready_queue, self.problems)

    def _drop_repos(self, repos: Iterable[Path]) -> None:
        for repo in list(repos):
            del self.monitors[repo]
            self.ready_queue.withdraw_all(repo)
            self._unflushed.discard(repo)
            self.keep_watch(repo, None, 0)

    def _reread_trust_and_pauses(self) -> bool:
        """Returns whether either list has changed."""
        changed = False
        for repo_list in (self.setup.trusted, self.setup.paused):
            try:
                changed |= repo_list.reread()
            except (ResolverdError, OSError) as error:
                self.problems.report(repo_list.file, explain(error, repo_list.file))
        return changed

    def _reset_if_clock_went_back(self) -> None:
        # Monitors keep their due times by the wall clock, so each would be late by as much as it was moved.
        before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if before - self._clock_offset > SWEEP_SECONDS:
            self._drop_repos(self.monitors)

    # Safe from any thread.

    def post(self, task: Callable[..., None], *arguments: object) -> None:
        """Has the next step call `task` on the engine's thread."""
        self._tasks.put(functools.partial(task, *arguments))

    def _post_problem(self, message: str) -> None:
        self.post(self.problems.report, message, message)

    def wake(self) -> None:
        self.post(lambda: None)

    def active_repos(self) -> dict[Path, Repo]:
        """The repos that are readable, not paused, and have resolving turned on."""
        return {path: reports.repo for path, each in list(self.monitors.items()) if (reports := each.reports)}

    def unpaused_listings(self) -> list[Listing]:
        return [each.listing for each in list(self.monitors.values()) if not self.setup.is_paused(each.path)]

    def learn_answers(self) -> None:
        """Adds the archived reports that the ledger has not seen to its known answers."""
        with contextlib.suppress(ResolverdError):  # The reports that need the ledger will name what is wrong with it.
            repos = (repo for repo in self.active_repos().values() if not self.stop.is_set())
            index_archives(repos, self.ledger.history)

    # Reloading and stopping.

    def use_setup(self, setup: Setup) -> None:
        """Switches to another config. Running reports finish under the one that they began with."""
        self.setup, self.ledger = setup, self._ledgers.get(setup.state.path) or Ledger(setup.state)
        self._ledgers[setup.state.path] = self.ledger
        log.also_write_to(functools.partial(event_log.append, setup.state))
        self._drop_repos(self.monitors)

    def close(self) -> None:
        """Stops the workers, waits for them, and brings each pending.json up to date."""
        was_stopped = self.stop.is_set()
        self.stop.set()
        self.dispatcher.join()
        self.poller.close()
        self.step(0)
        self.flush(at_once=True)
        self.waiting.close(was_stopped=was_stopped)
        for ledger in self._ledgers.values():
            ledger.close()
