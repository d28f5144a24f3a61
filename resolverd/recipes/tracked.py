"""A repo's own scripts can rewrite tracked files, so their text is kept before one runs."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.util.text import last_lines


def watched(case: RecipeContext, action: Callable[[], str]) -> str:
    """Adds to the action's notes, or to its no, where to get back any tracked file that changed."""
    theirs = case.root / os.fsdecode(case.git("rev-parse", "--git-path", "index").stdout).removesuffix("\n")
    if not theirs.is_file():
        return action()
    # `git stash create` would be shorter, but refuses a conflict, a locked index and a file from `git add -N`.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(shutil.copy2(theirs, folder))
        before = _keep(case, index)
        try:
            return action() + _damage(case, index, before)
        except StepFailed as no:
            raise StepFailed(f"{no}{_damage(case, index, before)}") from None


def _keep(case: RecipeContext, index: Path) -> str:
    """A tree that nothing points to, of the tracked files as they are now."""
    for arguments in (("add", "--update"), ("write-tree",)):
        done = case.git(*arguments, index=index)
        if done.returncode:
            why = last_lines(os.fsdecode(done.stderr), 2)
            raise StepFailed(f"git could not keep a copy of the tracked files, so the repo's script was not run: {why}")
    return done.stdout.decode().strip()


def _damage(case: RecipeContext, index: Path, tree: str) -> str:
    listed = case.git("diff", "--name-only", "--ignore-submodules=dirty", "-z", index=index)
    changed = ", ".join(os.fsdecode(listed.stdout).split("\0")[:-1][:10])
    return f" Meanwhile {changed} changed; `git show {tree[:12]}:FILE` gives the old text." if changed else ""
