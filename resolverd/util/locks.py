"""File locks. They are flock(2) locks, so flock(1) takes the same ones, and they are freed when their holder dies."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from resolverd.errors import ResolverdError


def acquire(descriptor: int, timeout: float = 0) -> bool:
    """Locks an open file until it is closed. Returns False if the timeout passes first.

    It takes a descriptor because filelock's path locks create missing folders, and would bring a deleted repo back.
    """
    from filelock import lock_descriptor

    deadline = time.monotonic() + timeout
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.002)
    return True


def is_held(descriptor: int) -> bool:
    """Whether anybody holds the lock. It tests with a shared lock, so that two tests at once do not see each other."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    return False


@contextlib.contextmanager
def held(path: Path, timeout: float = 10) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not acquire(descriptor, timeout):
            raise ResolverdError(f"{path}: another resolverd holds this lock; try again when it is done")
        yield
    finally:
        os.close(descriptor)


class OwnedLock:
    """A lock on a folder where commands run.

    The lock is freed if resolverd dies, but its commands keep running. The file stores their owner id so that the next
    holder can kill them.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor
        self.on_close: Callable[[], None] = lambda: None

    @classmethod
    def take(cls, descriptor: int, timeout: float = 0) -> Self | None:
        """Returns the lock, which then owns the descriptor. On a timeout, closes the descriptor and returns None."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, descriptor)
            if not acquire(descriptor, timeout):
                return None
            cleanup.pop_all()
        return cls(descriptor)

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def previous_owner(self) -> int | None:
        assert self._descriptor is not None
        written = os.pread(self._descriptor, 20, 0)
        return int(written) or None if written.strip().isdigit() else None

    def record_owner(self, owner: int) -> None:
        if self._descriptor is not None:
            os.pwrite(self._descriptor, b"%20d" % owner, 0)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            self.on_close()
