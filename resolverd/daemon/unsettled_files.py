"""Tells a file that is half-written from one that is broken: the first is still changing."""

import os
import time

from resolverd.util.files import Stamp, stamp

SETTLE_SECONDS = 1.5


class UnsettledFiles:
    def __init__(self) -> None:
        self._since: dict[str, tuple[Stamp, float]] = {}

    def has_settled(self, path: str, status: os.stat_result) -> bool:
        """By the file's own time or by our watch, since another machine's clock may have dated it."""
        if path not in self._since or self._since[path][0] != stamp(status):
            self._since[path] = stamp(status), time.monotonic()
        if max(time.time() - status.st_mtime, time.monotonic() - self._since[path][1]) < SETTLE_SECONDS:
            return False
        self.forget(path)
        return True

    def forget(self, path: str) -> None:
        self._since.pop(path, None)

    def paths(self) -> list[str]:
        return list(self._since)
