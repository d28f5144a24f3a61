"""Finds a checkout's git files. It reads them without running git, because nothing may run in an untrusted repo."""

import functools
import os
from pathlib import Path

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "BISECT_LOG": "bisect",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def git_dir(checkout: Path) -> Path | None:
    """Returns the checkout's git folder: for a linked worktree or a submodule, the one that its .git file names."""
    found = _dot_git(checkout)
    if os.path.isfile(f"{found}/HEAD"):
        return found
    if os.path.isfile(found):
        found = checkout / path_in(found).removeprefix("gitdir:").strip()
    return found if os.path.isfile(found / "HEAD") else None


@functools.lru_cache(maxsize=32)
def _dot_git(checkout: Path) -> Path:
    """A report asks a dozen times, and making a Path costs more than the stat does."""
    return checkout / ".git"


def common_dir(own: Path) -> Path:
    """Returns the git folder that all the worktrees of a repo share."""
    return own / path_in(own / "commondir").strip() if os.path.isfile(own / "commondir") else own


def operation_under_way(own: Path) -> str | None:
    """Returns the name of an unfinished merge, rebase or the like. An edit made now would end up in its result."""
    return next((name for marker, name in _OPERATIONS.items() if os.path.exists(own / marker)), None)


def path_in(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(4096))
