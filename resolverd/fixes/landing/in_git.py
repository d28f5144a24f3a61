"""Finds what the user's git holds of a landed fix: in commits, the index, a stash or a branch. It only reads."""

import stat
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.fixes.landing.edits import Content, Edit
from resolverd.fixes.workspace.git import Git
from resolverd.fixes.workspace.trees import SUBMODULE
from resolverd.util.gitdir import git_dir

# Stands for the index where a commit is expected.
_INDEX = ""
# How many commits, stashes or branches are looked through, newest first.
_MOST = 20


def holds_part(edit: Edit, base: Content | None, version: Content | None) -> bool:
    """Whether a version of the edit's file has any of the edit, other than what `base`, which it came from, had."""
    before, after, earlier, now = sides = list(map(_as_git_sees, (edit.before, edit.after, base, version)))
    if now in (earlier, before):
        return False
    if now == after or now is None:
        return now == after
    old, new, had, has = (Counter(each[1].splitlines() if each else ()) for each in sides)
    return any(
        has[line] > max(old[line], had[line]) if new[line] > old[line] else has[line] < min(old[line], had[line])
        for line in old | new
        if line.strip() and old[line] != new[line]
    )


class InGit:
    def __init__(self, root: Path, edits: Sequence[Edit], base: str | None) -> None:
        """`base` is the commit that HEAD was at when the edits were made."""
        self._git, self._edits = git_in(root), edits
        self._base = self._git.resolve(f"{base}^{{commit}}") if base else None
        self._head = self._git.resolve("HEAD^{commit}")

    def committed(self) -> list[str]:
        """Returns the paths at which HEAD has some of the fix."""
        return self._held(self._head, self._base) if self._head else []

    def staged(self) -> list[str]:
        return self._held(_INDEX, self._head)

    def commits(self) -> list[str]:
        """Returns the commits that brought some of the fix into HEAD, newest first."""
        since = [f"^{self._base}"] if self._base else []
        paths = [edit.path for edit in self._edits]
        listed = self._git.text("rev-list", "--no-merges", "--abbrev-commit", f"-{_MOST}", "HEAD", *since, "--", *paths)
        return [commit for commit in listed.split() if self._held(commit, self._git.resolve(f"{commit}^"))]

    def stash(self) -> str | None:
        """Returns the name of a stash that has some of the fix."""
        for name in (f"stash@{{{number}}}" for number in range(_MOST)):
            if not self._git.resolve(name):
                break
            # Its third parent has the untracked files, and no others.
            untracked = self._git.resolve(f"{name}^3")
            if self._held(name, f"{name}^") or (untracked and self._held(untracked, None)):
                return name
        return None

    def branch(self) -> str | None:
        """Returns a branch on which some of the fix was committed, and which HEAD does not include."""
        if not (self._base and self._head):
            return None
        options = (f"--contains={self._base}", "--no-merged=HEAD", "--sort=-committerdate", f"--count={_MOST}")
        refs = self._git.text("for-each-ref", *options, "--format=%(refname)", "refs/heads").splitlines()
        return next((ref.removeprefix("refs/heads/") for ref in refs if self._held(ref, self._base)), None)

    def at_base(self) -> dict[str, Content]:
        return self._files(self._base)

    def _held(self, commit: str, base: str | None) -> list[str]:
        if commit == base:
            return []
        files, bases = self._files(commit), self._files(base)
        return [edit.path for edit in self._edits if holds_part(edit, bases.get(edit.path), files.get(edit.path))]

    def _files(self, commit: str | None) -> dict[str, Content]:
        """Returns the edits' files as they would be checked out from a commit or the index."""
        if commit is None or not self._edits:
            return {}
        command = ("ls-files", "-z", "--stage") if commit == _INDEX else ("ls-tree", "-z", "-r", commit)
        paths, files = {edit.path for edit in self._edits}, {}
        for about, path in (line.split("\t", 1) for line in self._git.paths(*command, "--", *paths)):
            mode, oid = int(about.split()[0], 8), about.split()[1 if commit == _INDEX else 2]
            if path in paths and mode != SUBMODULE:
                how = ("--filters", f"--path={path}") if stat.S_ISREG(mode) else ("blob",)
                files[path] = Content(mode, self._git("cat-file", *how, oid))
        return files


def git_in(root: Path) -> Git:
    """Returns git for the checkout. It cannot be stopped, since a landing is rolled back even during a shutdown."""
    own = git_dir(root)
    if own is None:
        raise ResolverdError(f"{root}: no longer the root of a git repo; put its .git back")
    return Git.at(root, own, threading.Event())


def head_at(root: Path, moment: float) -> str | None:
    """Returns the last commit before that second, for a record that does not say where HEAD was."""
    git = git_in(root)
    return git.resolve("HEAD") and (git.text("rev-list", "-1", f"--before=@{int(moment) - 1}", "HEAD") or None)


def _as_git_sees(content: Content | None) -> tuple[int, bytes] | None:
    if content is None:
        return None
    executable = content.mode & stat.S_IXUSR if stat.S_ISREG(content.mode) else 0
    return stat.S_IFMT(content.mode) | executable, content.data.replace(b"\r\n", b"\n")
