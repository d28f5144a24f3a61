"""Lets one run of a repo's checks go at a time, since two would meet on a port or in a database."""

import contextlib
import os
from collections.abc import Callable, Iterator

from resolverd.config.repos import Repo
from resolverd.reports.folder.directories import LOCKS
from resolverd.reports.folder.files import Folder
from resolverd.util.gitdir import common_dir, git_dir
from resolverd.util.locks import OwnedLock
from resolverd.util.process.run import Stop, StoppedError
from resolverd.util.process.tree import end_all_of

_FILE = "checks.lock"
_POLL_SECONDS = 0.1


class ChecksLock:
    """One attempt's way to the lock, whose file is in the repo, so that it binds a resolverd of any config."""

    def __init__(
        self,
        repo: Repo,
        folder: Folder,
        owner: int,
        stop: Stop,
        waiting: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        """Any wait for the lock is spent inside `waiting()`."""
        self._repo, self._folder, self._owner, self._stop, self._waiting = repo, folder, owner, stop, waiting
        self._lock: OwnedLock | None = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Holds the lock for the block, which may be inside another such block. A stop raises StoppedError."""
        if self._repo.settings.isolated_checks or (self._lock and self._lock.held):
            yield
            return
        lock = self._lock = self._take() or self._wait()
        with contextlib.closing(lock):
            # The checks of a resolverd that was killed may still have the port.
            if dead := lock.previous_owner():
                end_all_of(dead)
            lock.record_owner(self._owner)
            try:
                yield
            finally:
                lock.record_owner(0)

    def _wait(self) -> OwnedLock:
        with contextlib.ExitStack() as cleanup:
            with self._waiting():
                while not (lock := self._take()):
                    if self._stop.is_set():
                        raise StoppedError
                cleanup.callback(lock.close)
            cleanup.pop_all()
        return lock

    def _take(self) -> OwnedLock | None:
        flags, own = os.O_RDWR | os.O_CREAT, git_dir(self._repo.path)
        if own is None or (shared := common_dir(own)) == own:
            return OwnedLock.take(self._folder.open(f"{LOCKS}/{_FILE}", flags), _POLL_SECONDS)
        # A linked worktree has the same checks, and so the same ports, as the main one.
        (shared / "resolverd").mkdir(mode=0o700, exist_ok=True)
        return OwnedLock.take(os.open(shared / "resolverd" / _FILE, flags | os.O_NOFOLLOW, 0o666), _POLL_SECONDS)
