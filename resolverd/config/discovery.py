"""Finds repos: by a pattern, as the worktrees of another, or around the current folder."""

import glob
import os
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.reports.locations import DEFAULT_FOLDER, FOUNDATION_FILE
from resolverd.util.files import is_recent, stamp_of
from resolverd.util.spelling import real_path
from resolverd.util.worktrees import entries_folder, entries_in, folder_named_by, is_git_folder, worktrees_of


class PatternMatches:
    """The repos that a pattern finds now."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._parent = pattern, os.path.dirname(pattern)
        self._stamp = stamp_of(self._parent)
        self._all = _glob(pattern)
        self.repos = list(filter(_is_match, self._all))
        self._others = set(self._all).difference(self.repos)

    def is_current(self) -> bool:
        """Whether the pattern still finds the same repos. For the usual `folder/*`, one stat replaces the glob."""
        stamp = stamp_of(self._parent)
        if stamp is None or stamp != self._stamp or is_recent(stamp, margin=5) or self._pattern.endswith("**"):
            if _glob(self._pattern) != self._all:
                return False
            self._stamp = stamp
        return not any(map(_is_match, self._others))


class Worktrees:
    """The linked worktrees that a repo has now."""

    __slots__ = ("_folder", "_stamps", "paths")

    def __init__(self, repo: Path) -> None:
        self._folder = entries_folder(repo)
        self._stamps: dict[str, object] = {}
        if os.access(self._folder, os.F_OK):
            self._note(self._folder)
            for entry in entries_in(self._folder):
                # Moving, repairing or deleting a worktree changes only one end of its link.
                self._note(f"{entry}/gitdir")
                self._note(f"{folder_named_by(entry) or entry}/.git")
        self.paths = worktrees_of(repo) if self._stamps else []

    def is_current(self) -> bool:
        """Whether the repo still has the same worktrees. That takes one system call, and two more for each."""
        if not self._stamps:
            return not os.access(self._folder, os.F_OK)
        return all(stamp_of(path) == stamp for path, stamp in self._stamps.items())

    def _note(self, path: str) -> None:
        stamp = stamp_of(path)
        self._stamps[path] = "too recent to trust" if stamp and is_recent(stamp) else stamp


def is_pattern(path: str) -> bool:
    return glob.has_magic(path) and not os.path.isdir(path)


def is_repo(path: Path | str) -> bool:
    # As for git, a .git folder with no HEAD marks nothing.
    markers = (".git/HEAD", DEFAULT_FOLDER, FOUNDATION_FILE)
    return any(os.path.exists(f"{path}/{marker}") for marker in markers) or os.path.isfile(f"{path}/.git")


def is_bare(path: Path | str) -> bool:
    """Whether it is a git folder with no checkout of its own, which stands only for its worktrees."""
    return is_git_folder(path) and os.path.basename(path) != ".git" and not is_repo(path)


def current_repo() -> Path | None:
    here = real_path(Path.cwd())
    return next((folder for folder in (here, *here.parents) if is_repo(folder)), None)


def check_plain_folder(folder: Path) -> None:
    """Refuses a folder that is just above or inside a repo, since that repo is more likely what was meant."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder}: not a folder; name a repo")
    if any(map(is_repo, _glob(f"{folder}/*"))):
        raise UsageError(f"{folder}: not a repo, but it holds some; name them, or use the pattern '{folder}/*'")
    if around := next(filter(is_repo, folder.parents), None):
        raise UsageError(f"{folder}: not the root of a repo; name {around}")


def _is_match(path: str) -> bool:
    return is_repo(path) or is_bare(path)


def _glob(pattern: str) -> list[str]:
    # Brackets in the name of a folder that exists are part of its name.
    base = next(parent for parent in Path(pattern).parents if os.path.isdir(parent))
    matches = glob.glob(os.path.relpath(pattern, base), root_dir=base, recursive=True)
    return [f"{base}/{match}" for match in sorted(matches)]
