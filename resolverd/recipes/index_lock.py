"""An index.lock that a killed git left behind. It is renamed, since it may hold an index that was never committed."""

import os
import re
import time
from pathlib import Path

import psutil

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import find_process
from resolverd.util.gitdir import git_dir, operation_under_way

_NAMED = re.compile(r"Unable to create '([^'\n]{1,1000}/index\.lock)': File exists")
_STALE_MINUTES = 10
# On these the lock's owner may run on another machine, where we cannot see it.
_SHARED_DISKS = ("nfs", "cifs", "smb", "afp", "9p", "virtiofs", "vboxsf", "fuse", "macfuse", "fakeowner", "ceph")


def when(ctx: RecipeContext) -> None:
    lock = _lock_file(ctx)
    if not os.path.lexists(lock):
        raise StepFailed("index.lock is gone already")
    if time.time() - lock.lstat().st_mtime < _STALE_MINUTES * 60:
        raise StepFailed(f"index.lock is under {_STALE_MINUTES} minutes old, so its owner may still be at work")
    if operation := operation_under_way(lock.parent):
        raise StepFailed(f"a {operation} is under way")
    disks = [disk for disk in psutil.disk_partitions(all=True) if lock.is_relative_to(disk.mountpoint)]
    if disks and max(disks, key=lambda disk: len(disk.mountpoint)).fstype.startswith(_SHARED_DISKS):
        raise StepFailed("the repo is on a shared disk, where the lock's owner cannot be seen")
    # A commit that waits for its editor owns the lock with the file closed, so any git that stays counts.
    for _ in range(10):
        if (pid := find_process([ctx.root, lock.parent], _is_git)) is None:
            return
        time.sleep(0.1)
    raise StepFailed(f"git (process {pid}) is still running in this repo")


def run(ctx: RecipeContext) -> str:
    # Time has passed since `when`, and a live lock must never be taken.
    when(ctx)
    lock = _lock_file(ctx)
    aside = lock.rename(lock.with_name(f"index.lock.stale-{time.time_ns()}"))
    return f"Renamed the stale index.lock to {aside.name}, in the same folder."


def verify(ctx: RecipeContext) -> None:
    lock = _lock_file(ctx)
    if os.path.lexists(lock):
        raise StepFailed("index.lock is still there")
    if not os.access(lock.parent, os.W_OK) or ctx.git("ls-files", "--", ".gitignore").returncode:
        raise StepFailed("git still cannot use the index")


def _lock_file(ctx: RecipeContext) -> Path:
    """This checkout's index.lock. The path in the message is never used, only compared with it."""
    own, named = git_dir(ctx.root), _NAMED.search(ctx.text)
    if own is None or named is None:
        raise OtherFault("the error does not say that this repo's index.lock exists")
    lock = own.resolve() / "index.lock"
    if (ctx.root / (ctx.repo_path(named[1]) or named[1])).parent.resolve() != lock.parent:
        raise StepFailed("the index.lock in the error belongs to another checkout")
    return lock


def _is_git(name: str, words: list[str]) -> bool:
    return (name == "git" or name.startswith("git-")) and "fsmonitor--daemon" not in words
