"""Where a checkout's git files are. Read rather than asked of git, because nothing may run in an untrusted repo."""

import os
from pathlib import Path


def git_dir(checkout: Path) -> Path | None:
    """The checkout's own: for a linked worktree or a submodule, the folder that its .git file names."""
    found = checkout / ".git"
    if os.path.isfile(found):
        found = checkout / _path_in(found).removeprefix("gitdir:").strip()
    return found if os.path.isfile(found / "HEAD") else None


def common_dir(own: Path) -> Path:
    """What all the worktrees of a repo share."""
    return own / _path_in(own / "commondir").strip() if os.path.isfile(own / "commondir") else own


def _path_in(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(4096))
