"""What was installed or generated in a clone, given to other checkouts of it."""

import os
import shutil
import threading
from pathlib import Path

from replay.git import paths


class Dependencies:
    """Copied once, and hard-linked from the copy: a tool that writes to one in place cannot reach the clone."""

    def __init__(self, clone: Path, copy: Path) -> None:
        self._clone, self._copy = clone, copy
        self._lock = threading.Lock()
        # Launchers and editable installs, which hold the path of the clone.
        self._naming_clone: set[str] = set()

    def give(self, checkout: Path) -> None:
        with self._lock:
            if not self._copy.exists():
                self._take_copy()
        for folder, folders, files in os.walk(self._copy):
            target = checkout / Path(folder).relative_to(self._copy)
            target.mkdir(exist_ok=True)
            for name in folders + files:
                # An older commit may track what is now ignored.
                if not os.path.lexists(target / name):
                    self._give_one(Path(folder, name), target / name, checkout)

    def _give_one(self, source: Path, target: Path, checkout: Path) -> None:
        if source.is_symlink():
            target.symlink_to(os.readlink(source).replace(f"{self._clone}/", f"{checkout}/"))
        elif str(source) in self._naming_clone:
            target.write_bytes(source.read_bytes().replace(bytes(self._clone), bytes(checkout)))
            shutil.copymode(source, target)
        elif source.is_file():
            target.hardlink_to(source)

    def _take_copy(self) -> None:
        self._copy.mkdir(parents=True)
        for name in paths(self._clone, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"):
            source, target = self._clone / name, self._copy / name
            if _is_cache(source) or os.path.lexists(target):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, target, symlinks=True, copy_function=self._copy_file)
            else:
                self._copy_file(str(source), str(target))

    def _copy_file(self, source: str, target: str) -> None:
        shutil.copy2(source, target, follow_symlinks=False)
        if not os.path.islink(target):
            content = Path(target).read_bytes()
            if bytes(self._clone) in content and b"\0" not in content:
                self._naming_clone.add(target)


def _is_cache(path: Path) -> bool:
    """What was compiled from the clone's own commit is of no use to another. uv tags its environments as caches too."""
    return path.name == "__pycache__" or ((path / "CACHEDIR.TAG").exists() and not (path / "pyvenv.cfg").exists())
