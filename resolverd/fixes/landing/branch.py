"""Saves a change that is not landed: on a branch if it works on HEAD by itself, else as a patch."""

import contextlib
import itertools
import shlex
from collections.abc import Sequence

from resolverd.fixes.change import Change
from resolverd.fixes.guard import rules
from resolverd.fixes.landing.authorship import commit_for_user
from resolverd.fixes.landing.commit_text import branch_name, commit_message, subject_for
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.trees import ConflictError, Entry
from resolverd.redact import mask_secrets, redact
from resolverd.reports.report import Report

_LARGEST_PATCH = 50 << 20


def save_change(
    change: Change,
    checkout: Checkout,
    report: Report,
    records: FixStore,
    playbook: str,
    secrets: Sequence[str],
    onto: str | None,
    summary: str,
) -> str:
    """Saves the change, on a branch from `onto` if there is one, and returns a sentence that says where it is."""
    if change.size > _LARGEST_PATCH:
        return "The change was too large to keep."
    patch, is_large = change.trees.patch(change.snapshot, change.tree), rules.too_large(change)
    text = patch.decode("utf-8", "replace")
    if is_large:
        has_secret = rules.shows_secret(text, secrets)
    else:
        has_secret = any(rules.adds_secret(file, secrets) for file in change.files)
    why = "it is too large for a branch" if is_large else "it does not stand alone on the last commit"
    if has_secret:
        # A branch is one push away from publishing it.
        patch, why = mask_secrets(text, secrets).encode(), "its secrets are scrubbed"
    elif onto and not is_large:
        with contextlib.suppress(ConflictError, GitError):
            message = redact(report.message, secrets)
            text = commit_message(subject_for(message), redact(summary, secrets), records.key)
            commit = commit_on(onto, change, checkout, text)
            name = branch_name(message, change.differences, records.key)
            return f"The change is on the branch {_create_branch(checkout, commit, name)}."
    return f"The change is kept as a patch ({why}): git apply {shlex.quote(str(records.save_patch(playbook, patch)))}"


def entries_on(head: str, change: Change) -> dict[str, Entry | None]:
    """Returns the change's files as they would be on that commit. Raises ConflictError."""
    committed = change.trees.entries(head, change.differences)
    return {
        path: change.trees.merge(difference, committed.get(path)) for path, difference in change.differences.items()
    }


def commit_on(parent: str, change: Change, checkout: Checkout, message: str) -> str:
    """Commits only the change, in the user's repo. Raises ConflictError, also if the commit would be empty."""
    user_trees = checkout.user_trees
    copied = {
        path: Entry(entry.mode, user_trees.write(change.trees.read(entry))) if entry else None
        for path, entry in entries_on(parent, change).items()
    }
    tree = user_trees.edited(parent, copied)
    if tree == user_trees.git.resolve(f"{parent}^{{tree}}"):
        raise ConflictError
    return commit_for_user(user_trees.git, tree, [parent], message)


def _create_branch(checkout: Checkout, commit: str, wanted: str) -> str:
    """Returns a branch with only the fix. The snapshot holds uncommitted work, so it never enters the repo."""
    user_trees = checkout.user_trees
    tree = user_trees.git.resolve(f"{commit}^{{tree}}")
    for number in itertools.count(1):
        name = f"{wanted}-{number}" if number > 1 else wanted
        there = user_trees.git.resolve(f"refs/heads/{name}^{{tree}}")
        if there is None:
            # The empty old value means that the branch must not exist, so none is ever moved.
            user_trees.git("update-ref", f"refs/heads/{name}", commit, "")
        if there in (None, tree):
            break
    return name
