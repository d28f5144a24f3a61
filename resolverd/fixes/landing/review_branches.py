"""Asks the user's git about the branches on which fixes await review. It only reads."""

import threading
from pathlib import Path

from resolverd.fixes.workspace.git import Git
from resolverd.util.gitdir import git_dir

_PREFIX = "refs/heads/resolverd/"


def has_branch(root: Path, key: str) -> bool:
    """Whether the branch that was made for a report still has its commit, here or on a remote."""
    branches = (f"--glob={_PREFIX}*-{key[:6]}*", f"--glob=refs/remotes/*/resolverd/*-{key[:6]}*")
    return bool((git := _git(root)) and git("rev-list", "--max-count=1", f"--grep={key}", *branches))


def is_on_review_branch(root: Path) -> bool:
    """Whether somebody has checked one out to look at it, by its name or as a detached HEAD."""
    if (git := _git(root)) is None or git.resolve("HEAD") is None:
        return False
    head = git.text("rev-parse", "--symbolic-full-name", "HEAD")
    if head != "HEAD":
        return head.startswith(_PREFIX)
    return bool(git("for-each-ref", "--points-at=HEAD", _PREFIX, "refs/remotes/*/resolverd/*"))


def _git(root: Path) -> Git | None:
    own = git_dir(root)
    return Git.at(root, own, threading.Event()) if own else None
