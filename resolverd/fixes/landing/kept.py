"""Finds the change that was kept for a person, however long ago that was."""

import tempfile
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.fixes.landing.review_branches import own_branches
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.git import GitError
from resolverd.redact import MARK


def kept_change(fix: Fix, store: FixStore, checkout: Checkout) -> Change:
    """A snapshot lasts a week. After that the change is read from its patch, or else from its branch."""
    trees = checkout.trees
    if fix.tree and trees.are_whole(fix.snapshot, fix.tree):
        return Change(trees, fix.snapshot, fix.tree)
    if patch := store.patch_of(fix):
        return _applied(patch, checkout)
    if commit := next(iter(own_branches(checkout.user_trees.git, store.key).values()), None):
        return Change(trees, f"{commit}^^{{tree}}", f"{commit}^{{tree}}")
    raise ResolverdError(f"{checkout.path}: the change is no longer kept", "`resolverd retry` has it made again")


def _applied(patch: Path, checkout: Checkout) -> Change:
    """Returns the change that the patch makes to the checkout as it is now."""
    trees, now = checkout.trees, checkout.snapshot(when_quiet=False)
    if any(line.startswith(b"+") and MARK.encode() in line for line in patch.read_bytes().splitlines()):
        raise ResolverdError(f"{patch}: its secrets are scrubbed", "put them back in it, and use `git apply`")
    with tempfile.TemporaryDirectory(dir=trees.scratch) as folder:
        git = trees.git.using(GIT_INDEX_FILE=Path(folder, "index"))
        git("read-tree", now)
        try:
            git("apply", "--cached", "--whitespace=nowarn", str(patch))
        except GitError:
            raise ResolverdError(
                f"{checkout.path}: the change conflicts with the files as they are now, so nothing was changed",
                f"merge {patch} by hand, or have it made again with `resolverd retry`",
            ) from None
        return Change(trees, now, git.text("write-tree"))
