"""Applies a proven fix to the checkout, and takes it back if it does not hold there."""

import re
from collections.abc import Sequence

from resolverd.errors import explain
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.after_land import rebuild
from resolverd.fixes.landing.edits import Edit, EditedError, file_equals
from resolverd.fixes.landing.merge import edits_for
from resolverd.fixes.landing.records import Fix
from resolverd.reports.outcome import Reason
from resolverd.reports.report import short_key
from resolverd.resolver.results import Done, Failed
from resolverd.resolver.runners.code_change.context import FixContext, final_failure, resolved_by
from resolverd.resolver.runners.code_change.recheck import Recheck, recheck
from resolverd.resolver.runners.code_change.review import await_review
from resolverd.resolver.runners.steps import sentences

_BUILT = re.compile(r"(?:^|/)(?:dist|build|out|target)/")
# A new file is somebody's edit if it looks like one, rather than like a log or an artefact.
_WRITTEN_BY_HAND = re.compile(r"\.(?:py|[cm]?[jt]sx?|vue|go|rs|rb|java|c|cpp|h|sh|md)$")


def land_in_checkout(context: FixContext, fix: Fix, change: Change, changed_tests: Sequence[str]) -> Done | Failed:
    """Lands the fix. `changed_tests` are those that somebody has edited, added or removed since the snapshot."""
    for _ in range(3):  # A file may be saved between our reading it and our writing it.
        try:
            return _apply(context, fix, change, edits_for(change), changed_tests)
        except EditedError as edited:
            conflict = name_some([str(edited)])
        except OSError as error:
            why = f"it could not be landed: {explain(error, context.checkout.path)}"
            return final_failure(fix, sentences(why, context.keep(change, fix.summary)))
    return await_review(context, fix, change, [f"it conflicts with an edit made meanwhile to {conflict}"])


def _apply(context: FixContext, fix: Fix, change: Change, edits: list[Edit], tests: Sequence[str]) -> Done | Failed:
    """Makes the edits and rechecks. After a failure they stay only if others could be its cause, or staged them."""
    with journal.applying(context.repo.path, edits) as head:
        checked = recheck(context, fix, change)
        failure, reasons = checked.failure, []
        others = _edited_by_others(context, fix, change) if failure else []
        if checked.put_back:
            reasons.append(f"`after_land` would overwrite uncommitted work: {name_some(checked.put_back)}")
        if failure and (disagreeing := [path for path in tests if _is_edited(context, change, path)]):
            reasons.append(f"{name_some(disagreeing, 5)} changed after the snapshot, and with the fix {failure.why}")
        if edits and (reasons or (failure and not others)) and journal.roll_back(context.repo.path):
            return _taken_back(context, fix, change, edits, checked, reasons)
        if edits:
            context.store.save_landing(edits, head)
    undo = f"To take it back: resolverd undo {short_key(context.store.key)}" if context.store.landing() else ""
    edited = [edit.path for edit in edits if not file_equals(context.repo.path, edit.path, edit.after)]
    since = f"These were edited after it was applied, and may no longer hold it: {name_some(edited)}." if edited else ""
    if failure:
        why = f"the fix was proven and landed ({name_some(fix.paths)}), but in the live checkout {failure.why}. "
        why += f"Other files changed meanwhile ({name_some(others, 5)}), so this is inconclusive. " if others else ""
        why += "The fix was left in place"
        return final_failure(fix, sentences(why, since, *checked.notes, undo), failure.output, Reason.UNPROVEN)
    caveat = f"These changed after the snapshot, so that check may have run other tests: {name_some(tests)}."
    changed = what_changed(context, change)
    footnotes = (since, caveat if tests else "", *checked.notes, undo)
    return resolved_by(context, fix, changed, *footnotes, is_focused=checked.is_focused)


def _taken_back(
    context: FixContext, fix: Fix, change: Change, edits: Sequence[Edit], checked: Recheck, reasons: Sequence[str]
) -> Failed:
    """Keeps a fix that was rolled back for a person."""
    notes = rebuild_without(context, fix, edits, checked)
    if reasons or not checked.failure:
        return await_review(context, fix, change, reasons, *notes)
    why = f"the fix was proven, but in the live checkout {checked.failure.why}, so it was taken back"
    return final_failure(fix, sentences(why, *notes, context.keep(change, fix.summary)), checked.failure.output)


def rebuild_without(context: FixContext, fix: Fix, edits: Sequence[Edit], checked: Recheck) -> Sequence[str]:
    """Rebuilds after the fix was rolled back. Returns the notes on both."""
    stuck = [edit.path for edit in edits if not file_equals(context.repo.path, edit.path, edit.before)]
    live = context.live(fix)
    with live.protected("`after_land`"):
        rebuilt = rebuild(live, context.repo, {})
    return (
        f"These were edited after it was applied, and may still hold part of it: {name_some(stuck)}" if stuck else "",
        f"Rebuilding without it failed: {rebuilt.why}" if rebuilt else "",
        *(checked.notes or live.notes),
    )


def _is_edited(context: FixContext, change: Change, path: str) -> bool:
    """Whether the file was in the snapshot and is still there. Such a test may now expect the old behaviour."""
    return bool(change.trees.entries(change.snapshot, [path])) and (context.repo.path / path).exists()


def _edited_by_others(context: FixContext, fix: Fix, change: Change) -> list[str]:
    since = change.trees.diff(change.tree, context.checkout.snapshot(when_quiet=False))
    return [
        path
        for path, (old, _) in since.items()
        if path not in fix.noise and not _BUILT.search(path) and (old or _WRITTEN_BY_HAND.search(path))
    ]


def what_changed(context: FixContext, change: Change) -> str:
    files = name_some(path if new else f"{path} (deleted)" for path, (_, new) in change.differences.items())
    head = context.checkout.head()
    # Somebody may have committed during the recheck.
    committed = change.trees.entries(head, change.differences) if head else {}
    if any(committed.get(path) == new for path, (_, new) in change.differences.items()):
        return f"Changed, in the working tree: {files}."
    return f"Changed, in the working tree and uncommitted: {files}."
