"""Decides when a repo's queue is repaired: in batches, and never while somebody is writing it."""

import time
from collections.abc import Callable, Mapping

from resolverd import log
from resolverd.daemon.unsettled_files import UnsettledFiles
from resolverd.errors import ResolverdError, UnreadableError
from resolverd.reports.folder import index
from resolverd.reports.folder.files import Folder

_BATCH_SECONDS = 0.05
_LOCK_PATIENCE = 10
# A long queue is rewritten less often, so that rewriting takes the same share of our time at any length.
_REST_FACTOR = 50


class IndexRepair:
    def __init__(self) -> None:
        self.dirty = False
        # When an entry with no report runs out of grace.
        self.look_again_at: float | None = None
        self._not_before = 0.0
        self._busy_since: float | None = None
        self._unsettled = UnsettledFiles()

    def touch(self) -> None:
        if not self.dirty:
            self.dirty = True
            self._not_before = max(self._not_before, time.monotonic() + _BATCH_SECONDS)

    def is_due(self) -> bool:
        return self.dirty and time.monotonic() >= self._not_before

    def repair(self, folder: Folder, known: Callable[[], Mapping[str, index.IndexEntry]]) -> None:
        started, spent = time.monotonic(), time.thread_time()
        self.dirty = False
        try:
            self._repair(folder, known())
            self._busy_since = None
        except index.BusyError:
            self._busy_since = self._busy_since or started
            if started - self._busy_since > _LOCK_PATIENCE:
                self.look_again_at = time.time()
                where = folder.where(index.INDEX_LOCK)
                raise ResolverdError(
                    f"{where}: held for over {_LOCK_PATIENCE} s; end the process that holds it"
                ) from None
            self.dirty = True
        finally:
            self._not_before = time.monotonic() + max(_BATCH_SECONDS, (time.thread_time() - spent) * _REST_FACTOR)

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
            self.look_again_at = index.repair_index(folder, file, entries, known, time.time())
