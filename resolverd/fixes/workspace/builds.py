"""Keeps Cargo's target folder from one restore to the next, without letting a stale or planted binary run.

Maven's and Gradle's folders are not kept, as they hold the classes and reports of tests that may be gone. Go's cache
lies elsewhere, and goes by content.
"""

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.mirror import remove
from resolverd.fixes.workspace.projects import has_any, project_folders


def build_folders(checkout: Checkout) -> list[str]:
    crates = (folder for folder in project_folders(checkout.path) if has_any(folder, "Cargo.toml"))
    paths = (os.path.relpath(crate / "target", checkout.path) for crate in crates)
    return [path for path in paths if not checkout.trees.git("ls-files", "--", path)]


class KeptBuilds:
    """Cargo rebuilds what is older than its source, so all of this is about the times of files."""

    def __init__(self, root: Path, folders: Sequence[str], slot: Path) -> None:
        self.folders, self._root = folders, root
        # Files, so that they tell the file system's own time, and outlast a run that is killed.
        self._edits_began, self._clock = slot / "edits-began", slot / "clock"

    def note_edits(self, changed: Iterable[str]) -> None:
        """Marks the start of a fixer's turn, and dates its files, which `mv` or `cp -p` would leave looking old."""
        if not self.folders or not self._root.exists():
            return
        if not self._edits_began.exists():
            self._await_tick()
            self._edits_began.touch()
        for path in changed:
            with contextlib.suppress(OSError):
                os.utime(self._root / path, follow_symlinks=False)

    def prepare_for_restore(self) -> None:
        """Drops what a fixer built or wrote there, and makes sure that a file written next is newer than the rest."""
        folders = [self._root / path for path in self.folders if self._is_behind_no_link(path)]
        for folder in folders:
            if folder.is_symlink():
                folder.unlink()
            elif self._edits_began.exists():
                _remove_newer(folder, self._edits_began.stat().st_ctime_ns)
        self._edits_began.unlink(missing_ok=True)
        if any(map(os.path.exists, folders)):
            self._await_tick()

    def _is_behind_no_link(self, path: str) -> bool:
        return not any(os.path.islink(self._root / parent) for parent in Path(path).parents)

    def _await_tick(self) -> None:
        """Takes a few milliseconds, or up to a second on a file system that keeps only whole ones."""
        start = self._now()
        while self._now() == start:
            time.sleep(0.005)

    def _now(self) -> int:
        self._clock.touch()
        return self._clock.stat().st_mtime_ns


def _remove_newer(folder: Path, since: int) -> None:
    # By ctime, which cannot be set back. They are all listed first, since removing a hard link renews its twin's.
    paths = [Path(parent, name) for parent, folders, files in os.walk(folder) for name in (*folders, *files)]
    for path in [each for each in paths if each.lstat().st_ctime_ns >= since]:
        if path.is_symlink() or not path.is_dir():
            remove(path)
