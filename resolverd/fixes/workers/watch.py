"""The thread that follows home's jobs, and dismisses those that no report wants. It runs while there are any."""

import asyncio
import contextlib
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.workers.claims import is_wanted, say_progress
from resolverd.fixes.workers.records import JobRequest, Jobs, JobStatus
from resolverd.state.records import FOLDER
from resolverd.util import locks

if TYPE_CHECKING:
    from resolverd.fixes.workers.connections import Connection
    from resolverd.fixes.workers.follow import Follower

_STEP_SECONDS = 0.25
_RETRY_SECONDS = 10
_DISMISS_SECONDS = 30
# Kept a while for the report's next playbook, which need not then wait out a silence again.
_LINGER_SECONDS = 60


class JobWatch:
    def __init__(
        self, state: StateDir, on_change: Callable[[Path, str], None], on_problem: Callable[[str], None]
    ) -> None:
        """Both callbacks run on our thread."""
        self.state, self._jobs, self._on_change, self._on_problem = state, Jobs(state), on_change, on_problem
        self._stop, self._thread = threading.Event(), threading.Thread()
        self._requests: dict[str, JobRequest] = {}
        self._connections: dict[TemporalSettings, Connection] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # Those that need no more following, and for each whose task has failed, when to try again.
        self._ended: set[str] = set()
        self._failed: dict[str, float] = {}
        self._dismissing: set[str] = set()
        self._cut_off: set[str] = set()

    def wake(self) -> None:
        if not self._thread.is_alive() and not self._stop.is_set():
            self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="jobs", daemon=True)
            self._thread.start()

    def is_awaited(self, wanted: Callable[[JobRequest], bool]) -> bool:
        """Whether a process that is about to exit should wait, for one of the jobs that it cares about."""
        # One that has ended waits for its report's turn, or is only to be deleted.
        known = {name: self._requests.get(name) for name in self._jobs.requests.names() if name not in self._failed}
        names = (name for name, each in known.items() if name not in self._ended and (not each or wanted(each)))
        return any(name not in self._cut_off for name in names)

    def has_failed(self, names: Iterable[str]) -> bool:
        return all(name in self._failed for name in names)

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(2)

    async def _run(self) -> None:
        # One process follows them all. Any other with this state_dir only reads how they end.
        lock = os.open(self.state.folder(FOLDER) / "jobs.lock", os.O_RDWR | os.O_CREAT, 0o600)
        is_ours, busy_at = False, time.monotonic()
        try:
            while not self._stop.is_set() and time.monotonic() - busy_at < _LINGER_SECONDS:
                if names := self._jobs.requests.names():
                    is_ours, busy_at = is_ours or locks.acquire(lock), time.monotonic()
                for name in names:
                    self._step(name, is_ours)
                for name in self._requests.keys() - {*names}:
                    self._drop(name)
                await asyncio.sleep(_STEP_SECONDS)
            # Those that ended last need no call to the server, and should not be left for the next run.
            for name in self._ended if is_ours else ():
                if not is_wanted(name, self._requests[name]) and not _may_be_running(self._jobs.status(name)):
                    self._jobs.forget(name)
        finally:
            os.close(lock)
            self._tasks.clear()
            self._connections.clear()

    def _step(self, name: str, is_ours: bool) -> None:
        if self._failed.get(name, -math.inf) > time.monotonic():
            return
        has_failed = self._failed.pop(name, None) is not None
        try:
            if (request := self._requests.get(name) or self._jobs.requests.get(name)) is None:
                return
            self._requests[name] = request
            if (task := self._tasks.get(name)) and task.done():
                self._tasks.pop(name).result()
            status = None if name in self._ended else self._jobs.status(name)
            (self._cut_off.add if status and status.is_cut_off else self._cut_off.discard)(name)
            if status and status.ending:
                self._on_change(Path(request.repo), request.path)
                self._ended.add(name)
            if is_ours:
                self._start_task(name, request)
        except Exception as error:  # One job's trouble must not hold up the others.
            if not has_failed:
                self._on_problem(explain(error, self._jobs.requests.path(name)))
            self._failed[name] = time.monotonic() + _RETRY_SECONDS

    def _start_task(self, name: str, request: JobRequest) -> None:
        work: Callable[[], Coroutine[Any, Any, None]]
        if name in self._dismissing or not is_wanted(name, request):
            if name not in self._dismissing and (following := self._tasks.pop(name, None)):
                following.cancel()
            self._dismissing.add(name)
            work = functools.partial(self._dismiss, name, request)
        elif name not in self._ended:
            work = functools.partial(self._follow, name, request)
        else:
            return
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(work())

    async def _follow(self, name: str, request: JobRequest) -> None:
        await self._follower(name, request).follow()
        self._on_change(Path(request.repo), request.path)
        self._ended.add(name)

    async def _dismiss(self, name: str, request: JobRequest) -> None:
        if _may_be_running(self._jobs.status(name)):
            await self._follower(name, request).dismiss()
        self._jobs.forget(name)

    def _follower(self, name: str, request: JobRequest) -> "Follower":
        from resolverd.fixes.workers.connections import Connection
        from resolverd.fixes.workers.follow import Follower

        def on_progress() -> None:
            # Notes that cannot be written are no reason to lose the job.
            with contextlib.suppress(ResolverdError, OSError):
                say_progress(name, request, self._jobs.status(name))

        connection = self._connections.setdefault(settings := request.settings, Connection(settings))
        return Follower(name, request, self._jobs, connection, on_progress)

    def _drop(self, name: str) -> None:
        del self._requests[name]
        self._ended.discard(name)
        self._dismissing.discard(name)
        self._cut_off.discard(name)
        self._failed.pop(name, None)
        self._tasks.pop(name, None)


def _may_be_running(status: JobStatus) -> bool:
    return status.may_exist and status.ending in (None, "lost")


def dismiss_jobs_of(state: StateDir, key: str, on_problem: Callable[[str], None]) -> bool:
    """Ends a finished report's jobs, for a command that may have no daemon beside it. Returns False if one is left."""
    jobs, give_up = Jobs(state), time.monotonic() + _DISMISS_SECONDS
    names = [name for name, request in jobs.requests.read_all(on_problem) if request.key == key]
    with contextlib.closing(JobWatch(state, lambda repo, path: None, on_problem)) as watch:
        while (names := [each for each in names if jobs.requests.path(each).exists()]) and time.monotonic() < give_up:
            if watch.has_failed(names):
                break
            watch.wake()
            time.sleep(0.05)
    return not names
