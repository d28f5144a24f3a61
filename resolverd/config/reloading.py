"""Follows edits to the config, the env file and the playbooks, and keeps the last good set-up when one is broken."""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

from resolverd.config.playbook_loader import playbook_files, playbook_folders
from resolverd.config.repos import Setup
from resolverd.errors import UsageError, explain
from resolverd.util.files import Stamp, stamp_of

# An editor saves by a rename or in several writes, so the files are read only once they have been still for this long.
SETTLE_SECONDS = 0.5
_Stamps = dict[Path, Stamp | None]


class LiveSetup:
    """The set-up as its files last gave it whole. A look costs one stat for each file, however many repos there are."""

    def __init__(self, load: Callable[[], Setup]) -> None:
        """`load` reads the files, and raises if they will not do. It is called at once, and later on any thread."""
        self._load, self._lock = load, threading.Lock()
        began = time.time()
        self.current = load()
        # As they were when last read, and as they have been since `_seen_at`.
        self._read = self._seen = self._stamps_since(began)
        self._seen_at = self._looked_at = time.monotonic()

    def follow(self) -> Setup:
        """Returns the set-up, reloaded if its files have changed. Safe from any thread, and cheap to call often."""
        with self._lock:
            if self.is_due():
                self.reload()
            return self.current

    @property
    def is_changing(self) -> bool:
        """Whether the last look found an edit that has not been read."""
        return self._seen != self._read

    def is_due(self) -> bool:
        """Whether the files have changed, and then been left alone."""
        now = time.monotonic()
        if now - self._looked_at < SETTLE_SECONDS / 5:
            return False
        self._looked_at = now
        if (stamps := _stamps(self.current)) != self._seen:
            self._seen, self._seen_at = stamps, now
        ages = [time.time() - each[3] / 1e9 for each in stamps.values() if each]
        # Only a file that is there can say how long it has been still.
        is_old = all(stamps.get(path) for path, was in self._read.items() if was) and min(ages, default=0) > 1
        return self.is_changing and (is_old or now - self._seen_at >= SETTLE_SECONDS)

    def reload(self, *, is_asked_for: bool = False) -> bool:
        """Returns whether the set-up is a new one. If not, its `problems` say what is wrong with the files."""
        began, before = time.time(), self.current
        try:
            if not is_asked_for:
                _require_still_there(before)
            self.current = self._load()
        except Exception as error:
            before.problems[:] = [f"{explain(error, before.config.file)}. The last good set-up stays in use."]
        self._read = self._seen = self._stamps_since(began)
        return self.current is not before

    def _stamps_since(self, began: float) -> _Stamps:
        """A file that was written while it was being read has no stamp, so it is read again."""
        now, stamps = time.time(), _stamps(self.current)
        return {path: None if each and began <= each[3] / 1e9 <= now else each for path, each in stamps.items()}


def _require_still_there(setup: Setup) -> None:
    """With no config the defaults would apply, which is never what a save that is half done means."""
    stamp = stamp_of(setup.config.file)
    if setup.config.model_fields_set and not (stamp and stamp[1]):
        raise UsageError(f"{setup.config.file}: it is empty or gone; restore it, or restart resolverd to do without")


def _stamps(setup: Setup) -> _Stamps:
    files = [setup.config.file, setup.config.env_path]
    for folder in playbook_folders(setup.config):
        with contextlib.suppress(OSError):
            files += playbook_files(folder)
    return {file: stamp_of(file) for file in files}
