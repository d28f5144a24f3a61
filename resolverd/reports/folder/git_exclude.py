"""Keeps the report folder out of `git status`, through the info/exclude file that all of a repo's checkouts share."""

import contextlib
import os
import re
from pathlib import Path

from resolverd.util import locks
from resolverd.util.git_index import tracks_any
from resolverd.util.gitdir import common_dir, git_dir
from resolverd.util.worktrees import main_checkout

# These stay out even where the reports are tracked.
_WORKING_FILES = (b"pending.json.lock", b"pending.json.unreadable-*")
# It marks the line below it as ours to take out again.
_MARK = b"# resolverd: the report folder, until the repo tracks a file in it\n"
_LOCK_TIMEOUT = 1


def exclude_from_git(folder: Path, *, recheck: bool = True) -> None:
    """Has git ignore the folder, unless the repo tracks a file in it. Without `recheck`, an earlier rule stands."""
    # Tidiness is not worth failing a report for, so a read-only .git is passed over.
    with contextlib.suppress(OSError):
        for checkout in folder.parents:
            if own := git_dir(checkout):
                shared = common_dir(own)
                # A folder that only claims to be part of a repo must not hide files there.
                if own == checkout / ".git" or main_checkout(checkout) or (shared == own and own.name != ".git"):
                    _update(shared, _path_in_checkout(folder, checkout), recheck)
                return


def _path_in_checkout(folder: Path, checkout: Path) -> bytes:
    real = os.path.realpath(folder) if folder.is_symlink() or folder.parent.is_symlink() else str(folder)
    return os.fsencode(real.removeprefix(f"{checkout}/")) + b"/"


def _update(shared: Path, path: bytes, recheck: bool) -> None:
    rule = _MARK + b"/" + re.sub(rb"[][*?\\]", rb"\\\g<0>", path).replace(b"\n", b"?") + b"\n"
    file = shared / "info/exclude"
    if not os.path.isfile(file):
        file.parent.mkdir(exist_ok=True)
    with open(os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as stream:
        if not locks.acquire(stream.fileno(), _LOCK_TIMEOUT):
            return
        old = new = stream.read()
        if rule in old and not recheck:
            return
        if missing := [pattern for pattern in _WORKING_FILES if pattern not in old.splitlines()]:
            new += b"\n".join([b"", b"# resolverd", *missing, b""])
        if tracks_any(shared, path):
            new = new.replace(rule, b"")
        elif rule not in new:
            new += rule if new.endswith(b"\n") else b"\n" + rule
        if new != old:
            stream.seek(0)
            stream.write(new)
            stream.truncate()
