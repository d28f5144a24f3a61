"""Finds the branches on which fixes await review, and removes them once a person has decided."""

import threading
from pathlib import Path

from resolverd.fixes.workspace.git import EMAIL, Git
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


def own_branches(git: Git, key: str) -> dict[str, str]:
    """Returns the report's branches that are as we made them, each with its commit, newest first."""
    return {name: commit for name, commit, committer, _ in _branches(git, key) if committer == f"<{EMAIL}>"}


def remove_branches(root: Path, key: str) -> list[tuple[str, str]]:
    """Removes the report's branches, and returns those that stay, each with why."""
    if (git := _git(root)) is None:
        return []
    own, kept = own_branches(git, key), []
    for name, commit, _, worktree in _branches(git, key):
        if name in own and not worktree:
            # With its commit, so that one made just now keeps the branch.
            git("update-ref", "-d", name, commit)
        else:
            why = "it is checked out" if name in own else "somebody has committed to it, and that is not landed"
            kept.append((name.removeprefix("refs/heads/"), why))
    return kept


def _branches(git: Git, key: str) -> list[list[str]]:
    fields = "--format=%(refname)%00%(objectname)%00%(committeremail)%00%(worktreepath)"
    lines = git.text("for-each-ref", "--sort=-committerdate", fields, f"{_PREFIX}*-{key[:6]}*").splitlines()
    found = [line.split("\0") for line in lines]
    # Another report's key may begin alike. An amended commit may name none.
    return [each for each in found if key[:8] in each[0] or git("rev-list", "-1", f"--grep={key}", each[0])]


def _git(root: Path) -> Git | None:
    own = git_dir(root)
    return Git.at(root, own, threading.Event()) if own else None
