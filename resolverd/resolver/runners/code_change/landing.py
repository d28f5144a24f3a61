"""Delivers a proven fix: chooses between the checkout, a pull request and review, by how things stand now."""

import contextlib
import functools
import time

from resolverd.fixes.change import Change, name_some
from resolverd.fixes.landing.edits import EditedError, file_equals
from resolverd.fixes.landing.merge import edits_for
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.reports.fix_stage import Merged, Publishing, ReadyToLand, advanced, in_making
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Done, Failed, Later, Mishap, Result, Unchanged
from resolverd.resolver.runners.code_change import pull_request
from resolverd.resolver.runners.code_change.apply import land_in_checkout
from resolverd.resolver.runners.code_change.context import FixContext, final_failure, resolved_by
from resolverd.resolver.runners.code_change.meanwhile import changed_tests, was_fixed_meanwhile
from resolverd.resolver.runners.code_change.recheck import DisturbedError, recheck
from resolverd.resolver.runners.code_change.review import await_review, change_of_branch, reasons_for_review
from resolverd.resolver.runners.steps import sentences


def land(attempt: Attempt) -> Result:
    """Delivers the stored fix, or confirms one that a person has merged."""
    context, stage = FixContext.of(attempt), attempt.progress.stage
    if isinstance(stage, Merged) and stage.heir_of and (fix := FixStore(attempt.ledger.state, stage.heir_of).fix()):
        context.store.save_fix(fix)
    fix = context.store.fix()
    if fix and isinstance(stage, ReadyToLand):
        attempt.has_its_objects = functools.partial(context.checkout.trees.are_whole, fix.snapshot, fix.tree)
    # It was proven under another state_dir, or its trees have been lost since.
    if not fix or fix.playbook != context.playbook.name or (attempt.progress.mishap and not attempt.has_its_objects()):
        attempt.save(stage=in_making(stage))
        return Later(time.time(), "starting again", at_once=True)
    if isinstance(stage, Publishing):
        attempt.refuse_cancel()
        return pull_request.describe(context, fix)
    # Taken first, so that the wait can be cancelled, and no fix lies unchecked in the checkout meanwhile.
    with attempt.shell.checks_lock():
        attempt.refuse_cancel()
        return _deliver(attempt, context, fix)


def _deliver(attempt: Attempt, context: FixContext, fix: Fix) -> Result:
    attempt.say("landing the fix")
    attempt.record_sandbox(context.checkout.sandbox_name)
    change = Change(context.checkout.trees, fix.snapshot, fix.tree)
    try:
        result = _route(attempt, context, fix, change)
    except DisturbedError as why:
        result = Mishap(str(why))
    # `after_land` may have started a server.
    attempt.disown_servers()
    return result


def await_poller(attempt: Attempt) -> Later:
    attempt.save(stage=advanced(attempt.progress.stage, Publishing, proposed_at=time.time()))
    return Later(time.time(), "publishing the fix", at_once=True)


def _route(attempt: Attempt, context: FixContext, fix: Fix, change: Change) -> Result:
    """Takes the fix where it goes: to a pull request, into the checkout, or to a person."""
    stage = attempt.progress.stage
    if isinstance(stage, Merged) and stage.is_edited:
        return _confirm_edited(context, fix, change)
    if isinstance(stage, Merged):
        return _confirm(
            context, fix, f"The fix that awaited review is in the checkout: {name_some(fix.paths)}.", was_reviewed=True
        )
    if stage.request and stage.tip:
        pull_request.amend(context, fix, change, stage.request, stage.tip)
        return await_poller(attempt)
    if change_of_branch(context, fix):
        return await_review(context, fix, change, reasons_for_review(context, fix, change))
    since = Change(change.trees, fix.snapshot, context.checkout.snapshot())
    if found := _if_already_there(context, fix, change, since):
        return found
    if context.land == "pr":
        attempt.release_checkout()
        try:
            entry = attempt.ledger.history.of(attempt.key)
            pull_request.propose(context, fix, change, attempt.report_path, was_retried=bool(entry and entry.retried))
            return await_poller(attempt)
        except pull_request.NoPullError as why:
            return await_review(context, fix, change, [str(why)])
    if reasons := reasons_for_review(context, fix, change):
        return await_review(context, fix, change, reasons)
    return land_in_checkout(context, fix, change, changed_tests(context, since))


def _if_already_there(context: FixContext, fix: Fix, change: Change, since: Change) -> Done | Failed | None:
    """Returns the result if the checkout needs no landing, since it has this fix or somebody else's."""
    if not since.differences:
        return None
    with contextlib.suppress(EditedError):
        if not edits_for(change):
            # The record may also be of an earlier fix, from before a `retry`.
            landed = {edit.path: edit.after for edit in context.store.landing()}
            root = context.repo.path
            if landed.keys() <= {*fix.paths} and any(file_equals(root, *each) for each in landed.items()):
                return land_in_checkout(context, fix, change, [])  # We were killed between landing it and saying so.
            return _confirm(context, fix, f"The fix was in the checkout already: {name_some(fix.paths)}.")
    if was_fixed_meanwhile(context, fix, change, since):
        return _confirm(context, fix, "Somebody else fixed this meanwhile, so nothing was landed.", change)
    return None


def _confirm_edited(context: FixContext, fix: Fix, change: Change) -> Done | Unchanged:
    """Finds out whether edits to the fix's files have brought it in, in other words. Most have not."""
    trees, state = change.trees, context.store.files_state(context.repo.path)
    if trees.are_whole(fix.snapshot, fix.tree) and not change_of_branch(context, fix):
        since = Change(trees, fix.snapshot, context.checkout.snapshot())
        # Stashing the work that had the bug is no fix.
        is_stashed = fix.head and not trees.diff(fix.head, since.tree).keys() & {*fix.paths}
        what = f"The fix that awaited review is in the checkout, with edits: {name_some(fix.paths)}."
        if not is_stashed and was_fixed_meanwhile(context, fix, change, since):
            confirmed = _confirm(context, fix, what, was_reviewed=True)
            if isinstance(confirmed, Done):
                return confirmed
    context.store.note_unmerged(state)
    return Unchanged("the fix's files were edited, and its proving check does not pass on them")


def _confirm(
    context: FixContext, fix: Fix, what: str, unused: Change | None = None, *, was_reviewed: bool = False
) -> Done | Failed:
    """Rebuilds and rechecks for a fix that got there without us. Ours is `unused` if theirs is another."""
    checked = recheck(context, fix)
    if failure := checked.failure:
        kept = context.keep(unused, fix.summary) if unused else ""
        why = sentences(what, f"Yet in the live checkout {failure.why}", kept, *checked.notes)
        return final_failure(fix, why, failure.output)
    # All that happened may be a stash of the work that had the bug.
    kept = "" if was_reviewed else context.store.where_kept()
    return resolved_by(context, fix, what, *checked.notes, kept, is_ours=unused is None)
