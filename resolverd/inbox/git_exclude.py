"""Keeps the files that we put beside the queue out of `git status`, without adding one that git would show."""

import contextlib
import os
from pathlib import Path

PATTERNS = (b"pending.json.lock", b"pending.json.unreadable-*")


def exclude_our_files(folder: Path) -> None:
    # Tidiness is not worth failing a report for, so a read-only .git is passed over.
    with contextlib.suppress(OSError):
        if git_dir := _common_git_dir(folder):
            (git_dir / "info").mkdir(exist_ok=True)
            with open(os.open(git_dir / "info/exclude", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
                present = file.read().splitlines()
                if missing := [pattern for pattern in PATTERNS if pattern not in present]:
                    file.write(b"\n".join([b"", b"# resolverd", *missing, b""]))


def _common_git_dir(folder: Path) -> Path | None:
    """Read rather than asked of git, because nothing may be run in a repo that is not trusted."""
    dot_git = next((parent / ".git" for parent in folder.parents if (parent / ".git").exists()), None)
    if dot_git and dot_git.is_file():
        dot_git = dot_git.parent / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir:").strip()
    if dot_git and (dot_git / "commondir").is_file():
        dot_git = dot_git / os.fsdecode((dot_git / "commondir").read_bytes()).strip()
    return dot_git if dot_git and (dot_git / "HEAD").is_file() else None
