"""Follows edits to the config, the env file and the playbooks, and keeps the last good set-up when one is broken."""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Callable
from pathlib import Path

from resolverd.config.playbook_loader import playbook_files, playbook_folders
from resolverd.config.repos import Setup
from resolverd.errors import UsageError, explain
from resolverd.util.files import Stamp, stamp

# An editor saves by a rename or in several writes, so the files are read only once they have been still for this long.
SETTLE_SECONDS = 0.5
LOOK_SECONDS = 0.05
_LONGEST_SAVE = 2
_KEPT = "Until then, the last good config, env_file and playbooks stay in use."
_Stamps = dict[Path, Stamp | None]


class LiveSetup:
    """The set-up as its files last gave it whole. A look costs one stat for each file, however many repos there are."""

    def __init__(self, load: Callable[[], Setup], load_again: Callable[[Setup], Setup] | None = None) -> None:
        """`load` reads the files, and raises if they will not do. After an edit, `load_again` may stand in."""
        self._load_again, self._lock = load_again or (lambda _: load()), threading.Lock()
        began = time.time()
        self.current = load()
        # As they were when last read, and as they have been since `_seen_at`.
        self._read = self._seen = self._stamps_since(began)
        self._seen_at = self._looked_at = self._noticed_at = time.monotonic()

    def follow(self) -> Setup:
        """Returns the set-up, reloaded if its files have changed. Safe from any thread, and cheap to call often."""
        with self._lock:
            if self.is_due():
                self.reload()
            return self.current

    def is_changing(self) -> bool:
        """Whether there is a fresh edit that has not been read. One that goes on and on counts only at first."""
        return self._look() and time.monotonic() - self._noticed_at < _LONGEST_SAVE

    def is_due(self) -> bool:
        """Whether the files have changed, and then been left alone."""
        return self._look() and time.monotonic() - self._seen_at >= SETTLE_SECONDS

    def reload(self, *, is_asked_for: bool = False) -> bool:
        """Returns whether the set-up is a new one. If not, its `problems` say what is wrong with the files."""
        began, before = time.time(), self.current
        try:
            if not is_asked_for:
                _require_still_there(before)
            self.current = self._load_again(before)
        except Exception as error:
            before.problems[:] = [f"{explain(error, before.config.file)}. {_KEPT}"]
        self._read = self._seen = self._stamps_since(began)
        return self.current is not before

    def _look(self) -> bool:
        """Returns whether the files differ from those last read."""
        if (now := time.monotonic()) - self._looked_at >= LOOK_SECONDS:
            self._looked_at = now
            if (stamps := _stamps(self.current)) != self._seen:
                self._noticed_at = now if self._seen == self._read else self._noticed_at
                self._seen, self._seen_at = stamps, now - _still_for(stamps, self._seen)
        return self._seen != self._read

    def _stamps_since(self, began: float) -> _Stamps:
        """A file that was written while it was being read has no stamp, so it is read again."""
        now, stamps = time.time(), _stamps(self.current)
        return {path: None if each and began <= each[3] / 1e9 <= now else each for path, each in stamps.items()}


def _require_still_there(setup: Setup) -> None:
    """With no config the defaults would apply, which is never what a save that is half done means."""
    now = _stamp(setup.config.file)
    if setup.config.model_fields_set and not (now and now[1]):
        raise UsageError(f"{setup.config.file}: it is empty or gone; restore it, or restart resolverd to do without")


def _still_for(stamps: _Stamps, before: _Stamps) -> float:
    """Returns how long ago the last write was. A file that has gone cannot say, and may be about to come back."""
    if any(was and not stamps.get(path) for path, was in before.items()):
        return 0
    return max(min((time.time() - each[3] / 1e9 for each in stamps.values() if each), default=0), 0)


def _stamp(file: Path) -> Stamp | None:
    """A pipe, as a password manager makes of an env file, has none: each read of it would look like an edit."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):
            return stamp(status)
    return None


def _stamps(setup: Setup) -> _Stamps:
    files = [setup.config.file, setup.config.env_path]
    for folder in playbook_folders(setup.config):
        with contextlib.suppress(OSError):
            files += playbook_files(folder)
    return {file: _stamp(file) for file in files}
