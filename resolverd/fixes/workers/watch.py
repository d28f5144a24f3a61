"""The thread that follows home's jobs, and dismisses those that no report wants. It runs while there are any."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.workers.claims import in_words, is_wanted, say_progress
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


@dataclass
class _Watched:
    # None until it has been read.
    request: JobRequest | None = None
    task: asyncio.Task[None] | None = None
    has_ended: bool = False
    is_dismissed: bool = False
    is_cut_off: bool = False
    # When to try again, if its last step failed.
    retry_at: float | None = None
    # The progress that the report's notes show, and should show. The runner wrote the first.
    told: str = JobStatus.doing
    to_tell: str = JobStatus.doing

    def is_awaited(self, wanted: Callable[[JobRequest], bool]) -> bool:
        # One that has ended waits for its report's turn, or is only to be deleted.
        if self.has_ended or self.is_cut_off or self.retry_at is not None:
            return False
        return self.request is None or wanted(self.request)


class JobWatch:
    def __init__(
        self, state: StateDir, on_change: Callable[[Path, str], None], on_problem: Callable[[str], None]
    ) -> None:
        """Both callbacks run on our thread."""
        self.state, self._jobs, self._on_change, self._on_problem = state, Jobs(state), on_change, on_problem
        self._stop, self._thread = threading.Event(), threading.Thread()
        self._known: dict[str, _Watched] = {}
        self._connections: dict[TemporalSettings, Connection] = {}

    def wake(self) -> None:
        if not self._thread.is_alive() and not self._stop.is_set():
            self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="jobs", daemon=True)
            self._thread.start()

    def is_awaited(self, wanted: Callable[[JobRequest], bool]) -> bool:
        """Whether a process that is about to exit should wait, for one of the jobs that it cares about."""
        return any(self._known.get(name, _Watched()).is_awaited(wanted) for name in self._jobs.requests.names())

    def has_failed(self, names: Iterable[str]) -> bool:
        return all(self._known.get(name, _Watched()).retry_at is not None for name in names)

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
                self._known = {name: self._known.get(name) or _Watched() for name in names}
                for name, job in self._known.items():
                    self._step(name, job, is_ours)
                await asyncio.sleep(_STEP_SECONDS)
            # Those that ended last need no call to the server, and should not be left for the next run.
            for name, job in self._known.items() if is_ours else ():
                is_over = job.has_ended and job.request and not is_wanted(name, job.request)
                if is_over and not _may_be_running(self._jobs.status(name)):
                    self._jobs.forget(name)
        finally:
            os.close(lock)
            self._known = {name: replace(job, task=None) for name, job in self._known.items()}
            self._connections.clear()

    def _step(self, name: str, job: _Watched, is_ours: bool) -> None:
        if job.retry_at is not None and job.retry_at > time.monotonic():
            return
        had_failed, job.retry_at = job.retry_at is not None, None
        try:
            job.request = request = job.request or self._jobs.requests.get(name)
            if request is None:
                return
            if (task := job.task) and task.done():
                job.task = None
                task.result()
            if not job.has_ended:
                self._read_status(name, job, request)
            if is_ours:
                self._start_task(name, job, request)
                _tell(name, job, request)
        except Exception as error:  # One job's trouble must not hold up the others.
            if not had_failed:
                self._on_problem(explain(error, self._jobs.requests.path(name)))
            job.retry_at = time.monotonic() + _RETRY_SECONDS

    def _read_status(self, name: str, job: _Watched, request: JobRequest) -> None:
        status = self._jobs.status(name)
        job.is_cut_off = status.is_cut_off
        # After any other ending the report's turn comes, and the notes are the runner's.
        job.to_tell = in_words(status) if status.ending in (None, "withdrawn") else job.told
        if status.ending:
            self._on_change(Path(request.repo), request.path)
            job.has_ended = True

    def _start_task(self, name: str, job: _Watched, request: JobRequest) -> None:
        if not job.is_dismissed and not is_wanted(name, request):
            if job.task:
                job.task.cancel()
            job.is_dismissed, job.task = True, None
        if job.task is None and job.is_dismissed:
            job.task = asyncio.create_task(self._dismiss(name, request))
        elif job.task is None and not job.has_ended:
            job.task = asyncio.create_task(self._follow(name, job, request))

    async def _follow(self, name: str, job: _Watched, request: JobRequest) -> None:
        await self._follower(name, request).follow()
        self._read_status(name, job, request)

    async def _dismiss(self, name: str, request: JobRequest) -> None:
        if _may_be_running(self._jobs.status(name)):
            await self._follower(name, request).dismiss()
        self._jobs.forget(name)

    def _follower(self, name: str, request: JobRequest) -> "Follower":
        from resolverd.fixes.workers.connections import Connection
        from resolverd.fixes.workers.follow import Follower

        connection = self._connections.setdefault(settings := request.settings, Connection(settings))
        return Follower(name, request, self._jobs, connection)


def _tell(name: str, job: _Watched, request: JobRequest) -> None:
    """Brings the notes up to date. If somebody holds the claim just now, the next step tries again."""
    if job.told == job.to_tell or job.is_dismissed:
        return
    # Notes that cannot be written are no reason to lose the job.
    with contextlib.suppress(ResolverdError, OSError):
        if not say_progress(name, request, job.to_tell):
            return
    job.told = job.to_tell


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
