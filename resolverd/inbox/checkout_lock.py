"""The lock on a repo's working tree. It lives with the repo, so it binds every resolverd whatever its config."""

import contextlib
import os
from typing import Self

from resolverd import locks
from resolverd.inbox.folder import LOCKS, Folder


class CheckoutLock:
    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor

    @classmethod
    def take(cls, folder: Folder, patience: float = 0) -> Self | None:
        descriptor = folder.open(f"{LOCKS}/checkout.lock", os.O_RDWR | os.O_CREAT)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, descriptor)
            if not locks.acquire(descriptor, patience):
                return None
            cleanup.pop_all()
        return cls(descriptor)

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def abandoned_by(self) -> int | None:
        """The mark of a holder that died. Its commands do not hold the lock, and may still be at work in the tree."""
        assert self._descriptor is not None
        written = os.pread(self._descriptor, 20, 0)
        return int(written) or None if written.strip().isdigit() else None

    def sign(self, owner: int) -> None:
        assert self._descriptor is not None
        os.pwrite(self._descriptor, b"%20d" % owner, 0)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
