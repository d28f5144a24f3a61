"""Runs the repo's own scripts so that whatever they overwrite can be had back, and says so in the notes."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.util.gitdir import git_dir
from resolverd.util.text import last_lines

# Tools rewrite these all the time, and nobody edits them.
_NOT_WORK = re.compile(r"\.(?:tsbuildinfo|log|pyc|o|so|a)$|(?:^|/)\.(?:pnp\.|eslintcache|coverage|cursor/)")
_MOST_FILES, _LARGEST = 500, 1 << 20


def with_backup(ctx: RecipeContext, action: Callable[[], str]) -> str:
    """Runs an action that may rewrite files. Its notes, or its failure, then say how to get them back.

    Nothing is put back, since a file that changed meanwhile may as well have been edited by a person.
    """
    real_index = ctx.root / ctx.git("rev-parse", "--git-path", "index").stdout.removesuffix("\n")
    if not real_index.is_file():
        return action()
    # `git stash create` would be shorter, but refuses a conflict, a locked index and a file from `git add -N`.
    with tempfile.TemporaryDirectory() as folder:
        index = Path(shutil.copy2(real_index, folder))
        before, copies = _save_tree(ctx, index), _copy_uncommitted(ctx)
        try:
            notes = action()
        except StepFailed as failure:
            raise StepFailed(f"{failure}{_restore_advice(ctx, index, before)}{_keep_changed(ctx, copies)}") from None
        except OSError:
            _keep_changed(ctx, copies)
            raise
        return notes + _restore_advice(ctx, index, before) + _keep_changed(ctx, copies)


def set_aside_folder(ctx: RecipeContext) -> Path:
    """Makes a folder for files that are kept for a person. It is in git's, where `git clean` cannot reach it."""
    return Path(tempfile.mkdtemp(prefix="set-aside-", dir=git_dir(ctx.root)))


def _copy_uncommitted(ctx: RecipeContext) -> Path:
    """Copies the small files that git has no copy of: edited, untracked, or ignored outside any ignored folder."""
    listings = (("-mo",), ("-oi", "--directory"))
    listed = (ctx.git("ls-files", "-z", "--exclude-standard", *flags).stdout.split("\0") for flags in listings)
    paths = [path for paths in listed for path in paths if not _NOT_WORK.search(path) and ctx.is_plain_file(path)]
    copies = set_aside_folder(ctx)
    for path in list(dict.fromkeys(paths))[:_MOST_FILES]:
        if os.access(ctx.root / path, os.R_OK) and os.path.getsize(ctx.root / path) <= _LARGEST:
            (copies / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ctx.root / path, copies / path)
    return copies


def _keep_changed(ctx: RecipeContext, copies: Path) -> str:
    changed = []
    for copy in sorted(filter(Path.is_file, copies.rglob("*"))):
        path = str(copy.relative_to(copies))
        if (ctx.root / path).is_file() and filecmp.cmp(copy, ctx.root / path, shallow=False):
            copy.unlink()
        else:
            changed.append(path)
    if not changed:
        shutil.rmtree(copies)
        return ""
    return f" Uncommitted {', '.join(changed[:10])} changed; {ctx.relative(copies)} has what was there before."


def _save_tree(ctx: RecipeContext, index: Path) -> str:
    """Writes the tracked files to a git tree that no ref points to, and returns its id."""
    for arguments in (("add", "--update"), ("write-tree",)):
        done = ctx.git(*arguments, index=index)
        if done.returncode:
            why = last_lines(done.stderr, 2)
            raise StepFailed(f"git could not keep a copy of the tracked files, so the repo's script was not run: {why}")
    return done.stdout.strip()


def _restore_advice(ctx: RecipeContext, index: Path, tree: str) -> str:
    listed = ctx.git("diff", "--name-only", "--ignore-submodules=dirty", "-z", index=index)
    changed = ", ".join(listed.stdout.split("\0")[:-1][:10])
    return f" Meanwhile {changed} changed; `git show {tree[:12]}:FILE` gives the old text." if changed else ""
