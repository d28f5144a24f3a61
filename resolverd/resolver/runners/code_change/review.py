"""Keeps a proven fix for review. `reasons_for_review` lists all that is known against it before it is applied."""

import os
from collections.abc import Iterator, Sequence

from resolverd.fixes.change import Change, name_some
from resolverd.fixes.landing.branch import entries_on
from resolverd.fixes.landing.merge import renamed_by_case, respelt_folder
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.landing.uncommitted import how_lost
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.outcome import Reason
from resolverd.resolver.results import Failed
from resolverd.resolver.runners.code_change.context import FixContext, final_failure
from resolverd.resolver.runners.steps import sentences
from resolverd.util.text import decode, one_line


def reasons_for_review(context: FixContext, fix: Fix, change: Change) -> list[str]:
    """Returns each reason not to apply the fix, in words that follow "because"."""
    operation, ignored = context.checkout.operation_under_way(), _ignored_in_the_way(context, change)
    folder = respelt_folder(change)
    reasons = (
        *fix.doubts,
        context.land == "branch" and "`land` is set to branch",
        operation and f"a {operation} is under way",
        change_of_branch(context, fix),
        *_lost_work(context, fix, change),
        ignored and f"it would overwrite {name_some(ignored)}, of which git has no copy",
        folder and f"it changes the case of the folder {one_line(folder)}, which has to be renamed by hand",
    )
    return [reason for reason in reasons if isinstance(reason, str) and reason]


def change_of_branch(context: FixContext, fix: Fix) -> str | None:
    """Says how the checkout has left the branch that the fix was made on, if it has."""
    if fix.branch is None:
        return None
    now = context.checkout.position()
    if now.branch == fix.branch and (now.branch or not fix.head or context.checkout.descends_from(fix.head)):
        return None
    was = one_line(fix.branch) or f"the commit {(fix.head or '')[:8]}"
    return f"it was made on {was}, and the checkout is now on {one_line(now.branch) or 'a detached HEAD'}"


def await_review(context: FixContext, fix: Fix, change: Change, reasons: Sequence[str], *notes: str) -> Failed:
    context.store.expect_merge(change.files)
    context.store.note_unmerged(context.store.files_state(context.repo.path))
    base = _base(context, fix)
    kept = context.keep(change, fix.summary, onto=base, stands_alone=_stands_alone(context, fix, change, base))
    why = f"the fix is proven, but is not in the checkout because {'; and '.join(reasons)}"
    return final_failure(fix, sentences(why, kept, *notes, fix.how), reason=Reason.AWAITING_REVIEW)


def _base(context: FixContext, fix: Fix) -> str | None:
    """Returns the commit that the fix belongs on: HEAD, unless the checkout has left the fix's branch."""
    return fix.head if change_of_branch(context, fix) else context.checkout.head()


def _lost_work(context: FixContext, fix: Fix, change: Change) -> Iterator[str]:
    base = _base(context, fix)
    committed = change.trees.entries(base, change.differences) if base else {}
    lost: dict[str, list[str]] = {}
    for file in change.files:
        entry = committed.get(file.path)
        text = decode(change.trees.read(entry)) if entry and entry.is_blob else None
        if verb := how_lost(text, file, change.files):
            lost.setdefault(verb, []).append(file.path)
    for verb, paths in lost.items():
        yield f"it would {verb} uncommitted work: {name_some(paths)}"


def _ignored_in_the_way(context: FixContext, change: Change) -> list[str]:
    """Returns the files that the change adds, and that the checkout has but leaves out of its snapshots."""
    renamed = renamed_by_case(change)
    added = [path for path, (old, _) in change.differences.items() if old is None and path not in renamed]
    there = [path for path in added if os.path.isfile(context.repo.path / path)]
    seen = change.trees.entries(context.checkout.snapshot(when_quiet=False), there) if there else {}
    return [path for path in there if path not in seen]


def _stands_alone(context: FixContext, fix: Fix, change: Change, base: str | None) -> bool:
    """Whether the fix works on that commit, without the uncommitted work that it was made beside."""
    if _ignored_in_the_way(context, change):
        return False  # `git merge` overwrites an ignored file without a word, and `git apply` refuses to.
    if base is None or all(map(context.checkout.is_report, change.trees.diff(base, change.snapshot))):
        return True
    try:
        tree = change.trees.edited(base, entries_on(base, change))
    except ConflictError:
        return False
    with context.open_runner() as runner:
        results = runner.run_at(tree, "on HEAD")
    return all(name in results and fix.allows(results[name]) for name in fix.witnesses)
