"""Where a checkout's git files are. Read rather than asked of git, because nothing may run in an untrusted repo."""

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
    """The checkout's own: for a linked worktree or a submodule, the folder that its .git file names."""
    found = _dot_git(checkout)
    if os.path.isfile(f"{found}/HEAD"):
        return found
    if os.path.isfile(found):
        found = checkout / _path_in(found).removeprefix("gitdir:").strip()
    return found if os.path.isfile(found / "HEAD") else None


def common_dir(own: Path) -> Path:
    """What all the worktrees of a repo share."""
    return own / _path_in(own / "commondir").strip() if os.path.isfile(own / "commondir") else own


def operation_under_way(own: Path) -> str | None:
    """While one is, the working tree is git's, and an edit of ours would be swept into its result."""
    return next((name for sign, name in _OPERATIONS.items() if os.path.exists(own / sign)), None)


@functools.lru_cache(maxsize=4096)
def _dot_git(checkout: Path) -> Path:
    """Joining paths costs more than the stat that follows, and this is asked several times for each report."""
    return checkout / ".git"


def _path_in(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(4096))
