"""Finds repos: by a pattern, or around the current folder."""

import glob
import os
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.reports.locations import DEFAULT_FOLDER, FOUNDATION_FILE
from resolverd.util.files import is_recent, stamp_of


class PatternMatches:
    """The repos that a pattern finds now."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._parent = pattern, os.path.dirname(pattern)
        self._stamp = stamp_of(self._parent)
        self._all = _glob(pattern)
        self.repos = list(filter(is_repo, self._all))
        self._others = set(self._all).difference(self.repos)

    def is_current(self) -> bool:
        """Whether the pattern still finds the same repos. For the usual `folder/*`, one stat replaces the glob."""
        stamp = stamp_of(self._parent)
        if stamp is None or stamp != self._stamp or is_recent(stamp, margin=5) or self._pattern.endswith("**"):
            if _glob(self._pattern) != self._all:
                return False
            self._stamp = stamp
        return not any(map(is_repo, self._others))


def is_pattern(path: str) -> bool:
    return glob.has_magic(path) and not os.path.isdir(path)


def is_repo(path: Path | str) -> bool:
    return any(os.path.exists(f"{path}/{marker}") for marker in (".git", DEFAULT_FOLDER, FOUNDATION_FILE))


def current_repo() -> Path | None:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if is_repo(folder)), None)


def check_plain_folder(folder: Path) -> None:
    """Refuses a folder that is just above or inside a repo, since that repo is more likely what was meant."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder}: not a folder; name a repo")
    if any(map(is_repo, _glob(f"{folder}/*"))):
        raise UsageError(f"{folder}: not a repo, but it holds some; name them, or use the pattern '{folder}/*'")
    if around := next(filter(is_repo, folder.parents), None):
        raise UsageError(f"{folder}: not the root of a repo; name {around}")


def _glob(pattern: str) -> list[str]:
    # Brackets in the name of a folder that exists are part of its name.
    base = next(parent for parent in Path(pattern).parents if os.path.isdir(parent))
    matches = glob.glob(os.path.relpath(pattern, base), root_dir=base, recursive=True)
    return [f"{base}/{match}" for match in sorted(matches)]
