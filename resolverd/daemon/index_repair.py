"""Decides when a repo's pending.json is brought up to date with its reports.

It is done in batches, and never while somebody is writing the file.
"""

import time
from collections.abc import Mapping

from resolverd import log
from resolverd.daemon.unsettled_files import UnsettledFiles
from resolverd.errors import ResolverdError, UnreadableError
from resolverd.reports.folder import index
from resolverd.reports.folder.files import Folder

_BATCH_SECONDS = 0.05
_LOCK_TIMEOUT = 10
# A long index is rewritten less often, so that rewriting takes the same share of our time at any length.
_REST_FACTOR = 50


class IndexRepair:
    def __init__(self) -> None:
        self.dirty = False
        # When to repair again though nothing has changed: after an error, or once an entry with no report is too old.
        self.retry_at: float | None = None
        self._not_before = 0.0
        self._busy_since: float | None = None
        self._unsettled = UnsettledFiles()

    def mark_dirty(self) -> None:
        if not self.dirty:
            self.dirty = True
            self._not_before = max(self._not_before, time.monotonic() + _BATCH_SECONDS)

    def is_due(self) -> bool:
        return time.monotonic() >= self._not_before

    def repair(self, folder: Folder, known: Mapping[str, index.IndexEntry]) -> None:
        """Sets `dirty` if the file is locked or half-written, so that it is tried again."""
        started, cpu_before = time.monotonic(), time.thread_time()
        try:
            self._repair(folder, known)
            self._busy_since = None
        except index.BusyError:
            self._busy_since = self._busy_since or started
            if started - self._busy_since > _LOCK_TIMEOUT:
                self.retry_at = time.time()
                where = folder.where(index.INDEX_LOCK)
                raise ResolverdError(
                    f"{where}: held for over {_LOCK_TIMEOUT} s; end the process that holds it"
                ) from None
            self.dirty = True
        finally:
            self._not_before = time.monotonic() + max(_BATCH_SECONDS, (time.thread_time() - cpu_before) * _REST_FACTOR)

    def _repair(self, folder: Folder, known: Mapping[str, index.IndexEntry]) -> None:
        file = index.read_index(folder)
        try:
            entries = index.parse_index(folder, file)
        except UnreadableError:
            assert file
            if self._unsettled.has_settled(index.INDEX_FILE, file.status):
                log.warning(
                    "queue-rebuilt",
                    file=folder.where(index.INDEX_FILE),
                    kept_as=index.rebuild_index(folder, file, known),
                )
            else:
                self.dirty = True
        else:
            self.retry_at = index.repair_index(folder, file, entries, known, time.time())
