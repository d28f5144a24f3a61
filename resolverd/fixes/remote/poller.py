"""The one thread that talks to remote services, so that no worker waits on them. It starts only when needed.

Most runs have nothing to poll, so the records and httpx are imported only when there is something.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import explain
from resolverd.state.records import FOLDER
from resolverd.util import locks

if TYPE_CHECKING:
    from resolverd.fixes.workers.watch import JobWatch

# Another process of this state_dir may have written a cloud request, or ended a report.
_LONGEST_SLEEP = 2
_DISMISS_TIMEOUT = 20
_JOB_SECONDS = 0.25


class Poller:
    def __init__(
        self,
        state: Callable[[], StateDir],
        repos: Callable[[], Mapping[Path, Repo]],
        on_change: Callable[[Path, str], None],
        on_problem: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        """`on_change` gets the repo and path of a report to look at again. Both callbacks run on our thread."""
        self._state, self._repos, self._stop = state, repos, stop
        self._on_change, self._on_problem = on_change, on_problem
        self._woken, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        # Each pull request is polled once at the start, whether or not it is due.
        self._polled_pulls: set[str] = set()
        self._jobs: JobWatch | None = None
        # Whether `once` should wait for the poller.
        self.is_busy = False

    def wake(self) -> None:
        if self._thread is None and not os.path.isdir(f"{self._state().path}/{FOLDER}"):
            return
        with self._lock:
            self.is_busy = True
            self._woken.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="poller", daemon=True)
            self._thread.start()

    def close(self) -> None:
        # A request under way is not waited for: each is recorded first, and the next process checks what became of it.
        self._woken.set()
        if self._thread:
            self._thread.join(1)
        if self._jobs:
            self._jobs.close()

    def _work(self) -> None:
        from resolverd.util.process.run import StoppedError

        while not self._stop.is_set():
            self._woken.clear()
            try:
                next_at, is_busy = self._poll(self._state())
                if self._awaits_jobs(self._state()):
                    next_at, is_busy = min(next_at, time.time() + _JOB_SECONDS), True
            except StoppedError:
                return
            except Exception as error:
                next_at, is_busy = math.inf, False
                self._on_problem(explain(error, "remote services"))
            with self._lock:
                self.is_busy = is_busy or self._woken.is_set()
            self._woken.wait(min(max(next_at - time.time(), 0.005), _LONGEST_SLEEP))

    def _awaits_jobs(self, state: StateDir) -> bool:
        """Has the jobs for a team's workers followed. Their calls wait on the server, so they get another thread."""
        from resolverd.fixes.workers.records import Jobs

        if not Jobs(state).requests.names():
            return False
        from resolverd.fixes.workers.watch import JobWatch

        if self._jobs and self._jobs.state != state:
            self._jobs.close()
            self._jobs = None
        self._jobs, repos = self._jobs or JobWatch(state, self._on_change, self._on_problem), self._repos()
        self._jobs.wake()
        return self._jobs.is_awaited(lambda request: Path(request.repo) in repos)

    def _poll(self, state: StateDir) -> tuple[float, bool]:
        """Polls all that is due. Returns the time of the next poll, and whether `once` should wait for it."""
        from resolverd.fixes.remote.cloud_runs import CloudRuns
        from resolverd.fixes.remote.pulls import Pulls

        has_cloud_runs, pulls = bool(CloudRuns(state).requests.names()), Pulls(state).store
        if not has_cloud_runs and not pulls.names():
            return math.inf, False
        with _poll_lock(state) as is_locked:
            if not is_locked:
                return time.time() + 0.05, True
            next_at, is_busy, repos = math.inf, False, self._repos()
            if has_cloud_runs:
                from resolverd.fixes.remote.cloud_watch import poll_cloud_runs

                next_at, awaited = poll_cloud_runs(state, self._on_change, self._on_problem, self._stop)
                is_busy = any(Path(each.repo) in repos for each in awaited)
            for name, pull in pulls.read_all(self._on_problem):
                repo = repos.get(Path(pull.repo))
                if not repo or not repo.trusted or pull.is_over or self._stop.is_set():
                    continue
                from resolverd.fixes.remote.pull_watch import PullWatch

                watch, now = PullWatch(state, name, pull, repo, self._stop), time.time()
                if name not in self._polled_pulls or watch.due(now) <= now:
                    self._polled_pulls.add(name)
                    watch.poll()
                    self._on_change(repo.path, pull.path)
                next_at, is_busy = min(next_at, watch.due(time.time())), is_busy or watch.is_briefly_held(time.time())
            return next_at, is_busy


def dismiss_agents_of(state: StateDir, key: str, on_problem: Callable[[str], None]) -> bool:
    """Cancels a finished report's cloud agents, for a command that has no poller. Returns False if one is left."""
    from resolverd.fixes.remote.cloud_runs import CloudRuns

    give_up, awaited = time.monotonic() + _DISMISS_TIMEOUT, None
    while any(each.key == key for _, each in CloudRuns(state).requests.read_all(on_problem)):
        if awaited == [] or time.monotonic() > give_up:
            return False
        from resolverd.fixes.remote.cloud_watch import poll_cloud_runs

        with _poll_lock(state) as is_locked:
            if is_locked:
                _, awaited = poll_cloud_runs(state, lambda repo, path: None, on_problem, threading.Event(), only=key)
        time.sleep(0.05)
    return True


@contextlib.contextmanager
def _poll_lock(state: StateDir) -> Iterator[bool]:
    """Yields whether we have the lock. One process polls at a time, so that all can share one rate limit."""
    descriptor = os.open(state.folder(FOLDER) / "lookout.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield locks.acquire(descriptor)
    finally:
        os.close(descriptor)
