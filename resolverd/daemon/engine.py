"""One thread owns all that is known about the repos. Other threads, and signal handlers, post it things to do."""

import contextlib
import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from resolverd import log
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.daemon.dispatcher import Dispatcher, Ending
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.prune import Pruning
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.daemon.repo_monitor import RepoMonitor, Watch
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
# Each repo has its turn for a closer look once in this many sweeps, a few repos at a time.
_THOROUGH_EVERY = 60
_TICK_SECONDS = 0.025


class Engine:
    def __init__(self, setup: Setup, stop: threading.Event, *, retry_after: float) -> None:
        """`retry_after` is how long a report that could not be written is left alone."""
        self.stop, self._retry_after = stop, retry_after
        self.problems, self.ready_queue = ProblemLog(), ReadyQueue()
        self.sites: dict[Path, RepoMonitor] = {}
        self.watch: Watch = lambda repo, folder, inode: False
        self.on_outcome: Callable[[Outcome], None] = lambda outcome: None
        self.dispatcher = Dispatcher(
            self.ready_queue, stop, lambda *end: self.post(functools.partial(self._ended, *end)), self.wake
        )
        self.swept_at, self._sweeps = 0.0, 0
        self._clock_offset = time.time() - time.monotonic()
        self._mail: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._hints = Hints()
        self._restless: set[Path] = set()
        self._ledgers: dict[Path, Ledger] = {}
        self.lookout = Poller(lambda: self.setup.state, self.repos, self.hint, stop)
        self.use(setup)

    @property
    def has_pending_work(self) -> bool:
        return bool(self._restless or self._hints)

    def use(self, setup: Setup) -> None:
        """Reports under way finish by the set-up that they began with."""
        self.setup, self.ledger = setup, self._ledgers.get(setup.state.path) or Ledger(setup.state)
        self._ledgers[setup.state.path] = self.ledger
        log.also_write_to(functools.partial(event_log.append, setup.state))
        self._drop_all()

    def post(self, task: Callable[[], None]) -> None:
        self._mail.put(task)

    def wake(self) -> None:
        self.post(lambda: None)

    def hint(self, repo: Path, path: str | None) -> None:
        self.post(functools.partial(self._hinted, repo, path))

    def step(self, timeout: float) -> None:
        """Wait for something to happen, take in all that has, and start whatever can start."""
        if self.has_pending_work or self.dispatcher.locked_out:
            timeout = min(timeout, _TICK_SECONDS)
        with contextlib.suppress(queue.Empty):
            self._mail.get(timeout=timeout)()
            for _ in range(self._mail.qsize()):
                self._mail.get_nowait()()
        self._follow(self._hints.take(time.monotonic()))
        # A pause holds from the moment that its command returns, not from the next sweep.
        if self.ready_queue and self._switches_changed():
            self.sweep(thorough=True)
        if not self.stop.is_set():
            self.dispatcher.dispatch(self.setup, self.ledger, self._repo_at)
        self.flush()

    def flush(self, *, at_once: bool = False) -> None:
        if at_once:
            self._follow(self._hints.take(math.inf))
        for repo in self._restless:
            self.sites[repo].flush(at_once=at_once)
        self._restless = {repo for repo in self._restless if self.sites[repo].has_pending_work}

    def sweep(self, *, thorough: bool = False) -> None:
        turn, self._sweeps = self._sweeps % _THOROUGH_EVERY, self._sweeps + 1
        thorough |= self._switches_changed()
        self._start_afresh_if_clock_went_back()
        if turn == 0 or thorough or not self.sites or not self.setup.has_same_matches():
            self._discover()
        for number, (path, site) in enumerate(self.sites.items()):
            if self.stop.is_set():
                break
            site.sweep(thorough=thorough, its_turn=number % _THOROUGH_EVERY == turn, watch=self.watch)
            if site.has_pending_work:
                self._restless.add(path)
        self.swept_at = time.monotonic()
        self.lookout.wake()

    def learn_answers(self) -> None:
        """Safe from another thread."""
        with contextlib.suppress(ResolverdError):  # The reports that need the ledger will name what is wrong with it.
            index_archives((repo for repo in self.repos().values() if not self.stop.is_set()), self.ledger.history)

    def unpaused(self) -> list[Listing]:
        return [site.listing for site in list(self.sites.values()) if not self.setup.is_paused(site.path)]

    def pruned(self, pruning: Pruning) -> None:
        for each in pruning.removed:
            log.info("pruned", file=each.file, error_id=each.error_id)
            self.hint(each.repo, each.path if is_open_path(each.path) else INDEX_FILE)
        for message in pruning.problems:
            self.problems.report(message, message)

    def drop(self, repo: Path) -> None:
        del self.sites[repo]
        self.ready_queue.withdraw_all(repo)
        self._restless.discard(repo)
        self.watch(repo, None, 0)

    def close(self) -> None:
        """Wait for the workers, which end their commands once `stop` is set, and leave the queues true."""
        self.stop.set()
        self.dispatcher.join()
        self.lookout.close()
        self.step(0)
        self.flush(at_once=True)
        for ledger in self._ledgers.values():
            ledger.close()

    def _hinted(self, repo: Path, path: str | None) -> None:
        """Most events for a report under way are our own writes, and looking at once would slow its worker."""
        is_under_way = any((each.repo, each.path) == (repo, path) for each in self.ready_queue.running.values())
        self._hints.add(repo, [path], not_before=time.monotonic() + _TICK_SECONDS if is_under_way else 0)

    def _follow(self, hints: Mapping[Path, Collection[str | None]]) -> None:
        for repo in hints.keys() & self.sites.keys():
            if None in hints[repo]:
                self.sites[repo].scan()
            self.sites[repo].look(list(filter(None, hints[repo])))
            self._restless.add(repo)

    def _start_afresh_if_clock_went_back(self) -> None:
        """Each time that a site means to look again at is now too far off, by as much as the clock was moved."""
        before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if before - self._clock_offset > SWEEP_SECONDS:
            self._drop_all()

    def _drop_all(self) -> None:
        for path in list(self.sites):
            self.drop(path)

    def _discover(self) -> None:
        listings = self.setup.listings()
        for path in self.sites.keys() - listings.keys():
            self.drop(path)
        for path, listing in listings.items():
            if path not in self.sites:
                self.sites[path] = RepoMonitor(listing, self.setup, self.ledger, self.ready_queue, self.problems)

    def repos(self) -> dict[Path, Repo]:
        """Those being resolved. Safe from another thread."""
        return {path: backlog.repo for path, site in list(self.sites.items()) if (backlog := site.backlog)}

    def _repo_at(self, path: Path) -> Repo:
        backlog = self.sites[path].backlog
        assert backlog is not None
        return backlog.repo

    def _ended(self, queued: QueuedReport, ending: Ending) -> None:
        self.ready_queue.end(queued)
        self.lookout.wake()
        subject = f"{queued.repo}:{queued.digest}"
        backlog = self.sites[queued.repo].backlog if queued.repo in self.sites else None
        if isinstance(ending, Exception):
            self.problems.report(subject, explain(ending, queued.repo))
            if backlog:
                backlog.hold(queued.digest, time.time() + self._retry_after)
        else:
            self.problems.clear(subject)
        if isinstance(ending, Outcome):
            self.on_outcome(ending)
        places = filter(is_open_path, (name_of(queued.path), f"{PENDING}/{name_of(queued.path)}"))
        # One that has its answer needs only striking off, which costs less for many at a time.
        not_before = time.monotonic() + _TICK_SECONDS if isinstance(ending, Outcome) else 0
        self._hints.add(queued.repo, [*places, claim_path(queued.digest)], not_before)

    def _switches_changed(self) -> bool:
        changed = False
        for switch in (self.setup.trusted, self.setup.paused):
            try:
                changed |= switch.reread()
            except (ResolverdError, OSError) as error:
                self.problems.report(switch.file, explain(error, switch.file))
        return changed


class Hints:
    def __init__(self) -> None:
        self._paths: dict[Path, set[str | None]] = {}
        # The earliest time asked for in a repo serves for all its paths.
        self._due: dict[Path, float] = {}

    def __bool__(self) -> bool:
        return bool(self._due)

    def add(self, repo: Path, paths: Iterable[str | None], not_before: float) -> None:
        self._paths.setdefault(repo, set()).update(paths)
        self._due[repo] = min(self._due.get(repo, not_before), not_before)

    def take(self, now: float) -> dict[Path, set[str | None]]:
        due = [repo for repo, moment in self._due.items() if moment <= now]
        for repo in due:
            del self._due[repo]
        return {repo: self._paths.pop(repo) for repo in due}
