"""Tells a file that is half-written from one that is broken: the first is still changing."""

import os
import time

from resolverd.util.files import Stamp, stamp

_SETTLE_SECONDS = 1.5


class UnsettledFiles(dict[str, tuple[Stamp, float]]):
    """The files that may still be being written. Maps each path to its stamp, and when that stamp was first seen."""

    def has_settled(self, path: str, status: os.stat_result) -> bool:
        """Whether the file has stopped changing. If not, it is kept here."""
        if path not in self or self[path][0] != stamp(status):
            self[path] = stamp(status), time.monotonic()
        # Our own clock counts too, since another machine's may have dated the file in the future.
        if max(time.time() - status.st_mtime, time.monotonic() - self[path][1]) < _SETTLE_SECONDS:
            return False
        self.forget(path)
        return True

    def forget(self, path: str) -> None:
        self.pop(path, None)
