"""Delivers a proven fix. In the checkout it is checked again, since that is where the reporter retries."""

import re
import time

from resolverd.errors import explain
from resolverd.fixes.change import Change, is_test_file, name_some
from resolverd.fixes.checks.run import run_check
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.after_land import CheckFailure, rebuild
from resolverd.fixes.landing.branch import entries_on
from resolverd.fixes.landing.edits import Edit, EditedError, file_equals
from resolverd.fixes.landing.merge import edits_for
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.fix_stage import Merged, Publishing, advanced, in_making
from resolverd.reports.notes import NOT_RETRIED, lines
from resolverd.reports.outcome import Proof, Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Done, Failed, Later, Result
from resolverd.resolver.runners.code_change import pull_request
from resolverd.resolver.runners.code_change.context import FixContext, final_failure
from resolverd.resolver.runners.steps import sentences

_BUILT = re.compile(r"(?:^|/)(?:dist|build|out|target)/")
# A new file is somebody's edit if it looks like one, rather than like a log or an artefact.
_WRITTEN_BY_HAND = re.compile(r"\.(?:py|[cm]?[jt]sx?|vue|go|rs|rb|java|c|cpp|h|sh|md)$")


def land(attempt: Attempt) -> Result:
    """Delivers the stored fix, or confirms one that a person has merged."""
    context, stage = FixContext.of(attempt), attempt.progress.stage
    if isinstance(stage, Merged) and stage.heir_of and (fix := FixStore(attempt.ledger.state, stage.heir_of).fix()):
        context.store.save_fix(fix)
    attempt.refuse_cancel()
    fix = context.store.fix()
    if fix is None or fix.playbook != context.playbook.name:  # It was proven under another state_dir.
        attempt.save(stage=in_making(stage))
        return Later(time.time(), "starting again", at_once=True)
    if isinstance(stage, Publishing):
        return pull_request.describe(context, fix)
    attempt.say("landing the fix")
    change = Change(context.checkout.trees, fix.snapshot, fix.tree)
    if isinstance(stage, Merged):
        result = _confirm(context, fix, f"The fix that awaited review is in the checkout: {name_some(fix.paths)}.")
    elif stage.request and stage.tip:
        pull_request.amend(context, fix, change, stage.request, stage.tip)
        return await_poller(attempt)
    elif found := _if_already_there(context, fix, change):
        result = found
    elif (how := context.playbook.land or context.repo.settings.land) == "branch":
        result = _await_review(context, fix, change, "`land` is set to branch")
    elif how == "pr":
        attempt.release_checkout()
        try:
            entry = attempt.ledger.history.of(attempt.key)
            pull_request.propose(context, fix, change, attempt.report_path, was_retried=bool(entry and entry.retried))
            return await_poller(attempt)
        except pull_request.NoPullError as why:
            result = _await_review(context, fix, change, str(why))
    else:
        result = _land_in_checkout(context, fix, change)
    # `after_land` may have started a server.
    attempt.disown_servers()
    return result


def await_poller(attempt: Attempt) -> Later:
    attempt.save(stage=advanced(attempt.progress.stage, Publishing, proposed_at=time.time()))
    return Later(time.time(), "publishing the fix", at_once=True)


def _if_already_there(context: FixContext, fix: Fix, change: Change) -> Done | Failed | None:
    """Returns the result if the checkout needs no landing, since it has this fix or somebody else's."""
    now, landed = context.checkout.snapshot(), context.store.landing()
    if landed and all(file_equals(context.repo.path, edit.path, edit.after) for edit in landed):
        return _apply(context, fix, change, [])  # We were killed between landing it and saying so.
    if now != fix.snapshot and _was_fixed_meanwhile(context, fix, change, now):
        return _confirm(context, fix, "Somebody else fixed this meanwhile, so nothing was landed.", change)
    return None


def _land_in_checkout(context: FixContext, fix: Fix, change: Change) -> Done | Failed:
    if operation := context.checkout.operation_under_way():
        return _await_review(context, fix, change, f"a {operation} is under way")
    if only_copies := _deletes_uncommitted(context, change):
        return _await_review(context, fix, change, f"it would delete uncommitted work: {name_some(only_copies)}")
    for _ in range(3):  # A file may be saved between our reading it and our writing it.
        try:
            return _apply(context, fix, change, edits_for(change))
        except EditedError as edited:
            conflict = str(edited)
        except OSError as error:
            why = f"it could not be landed: {explain(error, context.checkout.path)}"
            return final_failure(fix, sentences(why, context.keep(change)))
    return _await_review(context, fix, change, f"it conflicts with an edit made meanwhile to {name_some([conflict])}")


def _was_fixed_meanwhile(context: FixContext, fix: Fix, change: Change, now: str) -> bool:
    """Whether what proved the fix now passes without it."""
    if fix.proof == Proof.CHECKED:
        return False
    tests = filter(is_test_file, fix.paths) if fix.proof == Proof.REGRESSION_TEST else ()
    return _passes(context, fix, change.only(tests, onto=now), "on the checkout as it is now")


def _deletes_uncommitted(context: FixContext, change: Change) -> list[str]:
    """Returns the deleted files that git could not bring back. `git status` would not even show that they went."""
    deleted = {path: old for path, (old, new) in change.differences.items() if new is None}
    committed = change.trees.entries(head, deleted) if deleted and (head := context.checkout.head()) else {}
    return [path for path, old in deleted.items() if committed.get(path) != old]


def _stands_alone(context: FixContext, fix: Fix, change: Change) -> bool:
    """Whether the fix works on HEAD, without the uncommitted work that it was made beside."""
    head = context.checkout.head()
    if head is None or all(map(context.checkout.is_report, change.trees.diff(head, change.snapshot))):
        return True
    try:
        tree = change.trees.edited(head, entries_on(head, change))
    except ConflictError:
        return False
    return _passes(context, fix, tree, "on HEAD")


def _passes(context: FixContext, fix: Fix, tree: str, stage: str) -> bool:
    with context.open_runner() as runner:
        results = runner.run_at(tree, stage)
    return all(name in results and fix.allows(results[name]) for name in fix.witnesses)


def _apply(context: FixContext, fix: Fix, change: Change, edits: list[Edit]) -> Done | Failed:
    """Makes the edits and rechecks. They are rolled back if that fails and nobody else could be the cause."""
    root, undo = context.repo.path, f"To take it back: resolverd undo {context.store.key[:8]}"
    with journal.applying(root, edits):
        failure = _recheck(context, fix)
        others = _edited_by_others(context, fix, change) if failure else []
        if failure and not others:
            journal.roll_back(root)
            rebuilt = rebuild(context.shell, context.repo, {})
            after = f"Rebuilding then failed too: {rebuilt.why}" if rebuilt else ""
            why = f"the fix was proven, but in the live checkout {failure.why}, so it was taken back"
            return final_failure(fix, sentences(why, after, context.keep(change)), failure.output)
        if edits:
            context.store.save_landing(edits)
    if failure:
        why = (
            f"the fix was proven and landed ({name_some(fix.paths)}), but in the live checkout {failure.why}. Others "
            f"edited the tree meanwhile ({name_some(others, 5)}), so this is inconclusive and the fix was left in place"
        )
        return final_failure(fix, sentences(why, undo), failure.output, Reason.UNPROVEN)
    files = (path if new else f"{path} (deleted)" for path, (_, new) in change.differences.items())
    where = f"Changed, in the working tree and uncommitted: {name_some(files)}."
    return _done(context, fix, where, undo if context.store.landing() else "")


def _confirm(context: FixContext, fix: Fix, what: str, unused: Change | None = None) -> Done | Failed:
    """Rebuilds and rechecks for a fix that got there without us. Ours is kept if it is `unused` and that fails."""
    if failure := _recheck(context, fix):
        why = sentences(what, f"Yet in the live checkout {failure.why}", context.keep(unused) if unused else "")
        return final_failure(fix, why, failure.output)
    return _done(context, fix, what, "", is_ours=unused is None)


def _recheck(context: FixContext, fix: Fix) -> CheckFailure | None:
    shell = context.shell
    if failure := rebuild(shell, context.repo, fix.still_failing):
        return failure
    wanted = [check for check in context.checks if check.kind.must_pass or check.name in fix.witnesses]
    if missing := set(fix.witnesses).difference(check.name for check in wanted):
        return CheckFailure(f"the {missing.pop()} that proved it is no longer set", "")
    for check in wanted:
        if not fix.allows(result := run_check(shell, check, "in the live checkout")):
            return CheckFailure(str(result), result.run.digest)
    return None


def _edited_by_others(context: FixContext, fix: Fix, change: Change) -> list[str]:
    since = change.trees.diff(change.tree, context.checkout.snapshot(when_quiet=False))
    return [
        path
        for path, (old, _) in since.items()
        if path not in fix.noise and not _BUILT.search(path) and (old or _WRITTEN_BY_HAND.search(path))
    ]


def _await_review(context: FixContext, fix: Fix, change: Change, because: str) -> Failed:
    context.store.expect_merge(change.files)
    kept = context.keep(change, stands_alone=_stands_alone(context, fix, change))
    why = sentences(f"the fix is proven, but was not applied because {because}", kept, fix.how)
    return final_failure(fix, why, reason=Reason.AWAITING_REVIEW)


def _done(context: FixContext, fix: Fix, what: str, undo: str, *, is_ours: bool = True) -> Done:
    retried = f"{context.reproduction} passes there." if context.reproduction else NOT_RETRIED
    how = fix.how if is_ours else "What failed on our snapshot passes on the checkout as it is now."
    return Done(
        Proof(fix.proof),
        what=lines(f"{fix.playbook}: {fix.summary}" if fix.summary and is_ours else "", what),
        evidence=f"Proof: {how} Checked again in the live checkout. {retried}",
        footnotes=lines(fix.cost and f"Cost: {fix.cost}.", undo),
        changed_code=True,
    )
