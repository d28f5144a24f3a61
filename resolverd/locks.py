"""Locks are flock(2): flock(1) takes the same ones, and they end with their holder."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from resolverd.errors import ResolverdError


def acquire(descriptor: int, patience: float = 0) -> bool:
    """Lock an open file until it is closed.

    By descriptor, because filelock's path locks create missing folders and would bring a deleted repo back.
    """
    from filelock import lock_descriptor

    deadline = time.monotonic() + patience
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.002)
    return True


@contextlib.contextmanager
def held(path: Path, patience: float = 10) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not acquire(descriptor, patience):
            raise ResolverdError(f"{path}: another resolverd holds this lock; try again when it is done")
        yield
    finally:
        os.close(descriptor)
