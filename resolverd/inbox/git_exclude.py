"""Keeps the files that we put beside the queue out of `git status`, without adding one that git would show."""

import contextlib
import os
from pathlib import Path

from resolverd.util.gitdir import common_dir, git_dir

PATTERNS = (b"pending.json.lock", b"pending.json.unreadable-*")


def exclude_our_files(folder: Path) -> None:
    # Tidiness is not worth failing a report for, so a read-only .git is passed over.
    with contextlib.suppress(OSError):
        if own := next(filter(None, map(git_dir, folder.parents)), None):
            info = common_dir(own) / "info"
            info.mkdir(exist_ok=True)
            with open(os.open(info / "exclude", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
                present = file.read().splitlines()
                if missing := [pattern for pattern in PATTERNS if pattern not in present]:
                    file.write(b"\n".join([b"", b"# resolverd", *missing, b""]))
