"""Decides which files `undo` may put back, from the checkout as it is now."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.fixes.change import name_some
from resolverd.fixes.landing.edits import Content, Edit, EditedError, file_equals, read_content
from resolverd.fixes.landing.in_git import InGit, holds_part

_AGAIN = "then run `undo` again"


def edits_to_undo(root: Path, landed: Sequence[Edit], base: str | None) -> list[Edit]:
    """Returns the edits that take the fix out: none if it is gone. Raises if that is for the user to do."""
    git = InGit(root, landed, base)
    if committed := git.committed():
        revert = f"run `git revert {' '.join(commits)}`" if (commits := git.commits()) else "revert it with git"
        remedy = f"{revert} (mind any other work that was committed with it), {_AGAIN}"
        raise _refusal(root, f"the fix is committed ({name_some(committed)})", remedy)
    if staged := git.staged():
        raise _refusal(root, "the fix is staged", f"run `git restore --staged -- {shlex.join(staged)}`, {_AGAIN}")
    intact = [edit for edit in landed if file_equals(root, edit.path, edit.after)]
    if others := [edit for edit in landed if edit not in intact]:
        bases = git.at_base()
        if edited := [edit.path for edit in others if _is_edited(root, edit, bases.get(edit.path))]:
            raise edited_since(root, edited)
        elsewhere = InGit(root, others, base)
        if stash := elsewhere.stash():
            raise _refusal(root, f"the fix is in {stash}", f"run `git stash pop {stash}` or drop that stash, {_AGAIN}")
        if branch := elsewhere.branch():
            remedy = f"run `git switch {shlex.quote(branch)}`, {_AGAIN}"
            raise _refusal(root, f"the fix is not in the checkout, but committed on the branch {branch}", remedy)
    return [edit.reversed() for edit in intact]


def edited_since(root: Path, paths: Sequence[str]) -> ResolverdError:
    remedy = f"take the fix out there by hand (`resolverd show` has its diff), {_AGAIN}"
    return _refusal(root, f"{name_some(paths)} changed after the fix landed", remedy)


def _is_edited(root: Path, edit: Edit, base: Content | None) -> bool:
    """Whether the file still has some of the fix, though it is not as the fix left it."""
    try:
        return holds_part(edit, base, read_content(root, edit.path))
    except EditedError:
        return True


def _refusal(root: Path, cause: str, remedy: str) -> ResolverdError:
    return ResolverdError(f"{root}: {cause}, so nothing was undone", remedy)
