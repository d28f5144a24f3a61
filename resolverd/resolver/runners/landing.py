"""Puts a proven fix in the live checkout, and sees it work there, since that is where the reporter retries."""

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
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.workspace.trees import ConflictError
from resolverd.reports.outcome import NOT_RETRIED, Proof, Reason
from resolverd.resolver.plan import MERGED, PROPOSED
from resolverd.resolver.runners import pull_request
from resolverd.resolver.runners.base import Done, Failed, Later, Result
from resolverd.resolver.runners.fix_context import FixContext
from resolverd.resolver.runners.steps import sentences

_BUILT = re.compile(r"(?:^|/)(?:dist|build|out|target)/")
# A new file is somebody's edit if it looks like one, rather than like a log or an artefact.
_WRITTEN_BY_HAND = re.compile(r"\.(?:py|[cm]?[jt]sx?|vue|go|rs|rb|java|c|cpp|h|sh|md)$")


def land(shop: FixContext) -> Result:
    attempt, fix = shop.attempt, shop.records.fix()
    attempt.job.stop.cancellable = False
    if fix is None or fix.playbook != attempt.playbook.name:  # Proven under another state_dir.
        attempt.remember(stage=None)
        return Later(time.time(), "starting again", at_once=True)
    if attempt.handle["stage"] == PROPOSED:
        return pull_request.tell(shop, fix)
    shop.say("landing the fix")
    if attempt.handle["stage"] == MERGED:
        return _confirm(shop, fix, f"The fix that awaited review is in the checkout: {name_some(fix.paths)}.")
    change = Change(shop.checkout.trees, fix.snapshot, fix.tree)
    if attempt.handle.get("request"):
        return pull_request.amend(shop, fix, change)
    now = shop.checkout.snapshot()
    landed = shop.records.landing()
    if landed and all(file_equals(attempt.repo.path, edit.path, edit.after) for edit in landed):
        return _apply(shop, fix, change, [])  # We were killed between landing it and saying so.
    if now != fix.snapshot and _was_fixed_meanwhile(shop, fix, change, now):
        return _confirm(shop, fix, "Somebody else fixed this meanwhile, so nothing was landed.", change)
    if (how := attempt.playbook.land or shop.settings.land) == "branch":
        return _await_review(shop, fix, change, "`land` is set to branch")
    if how == "pr":
        try:
            return pull_request.propose(shop, fix, change)
        except pull_request.NoPullError as why:
            return _await_review(shop, fix, change, str(why))
    if operation := shop.checkout.operation_under_way():
        return _await_review(shop, fix, change, f"a {operation} is under way")
    if only_copies := _deletes_uncommitted(shop, change):
        return _await_review(shop, fix, change, f"it would delete uncommitted work: {name_some(only_copies)}")
    for _ in range(3):  # A file may be saved between our reading it and our writing it.
        try:
            return _apply(shop, fix, change, edits_for(change))
        except EditedError as edited:
            conflict = str(edited)
        except OSError as error:
            return _final(
                shop, sentences(f"it could not be landed: {explain(error, shop.checkout.path)}", shop.keep(change)), fix
            )
    return _await_review(shop, fix, change, f"it conflicts with an edit made meanwhile to {name_some([conflict])}")


def _was_fixed_meanwhile(shop: FixContext, fix: Fix, change: Change, now: str) -> bool:
    """Whether what proved the fix now passes without it."""
    if fix.proof == Proof.CHECKED:
        return False
    tests = filter(is_test_file, fix.paths) if fix.proof == Proof.REGRESSION_TEST else ()
    return _passes(shop, fix, change.only(tests, onto=now), "on the checkout as it is now")


def _deletes_uncommitted(shop: FixContext, change: Change) -> list[str]:
    """Git could not bring such a file back, and `git status` would not even show that it went."""
    deleted = {path: old for path, (old, new) in change.differences.items() if new is None}
    committed = change.trees.entries(head, deleted) if deleted and (head := shop.checkout.head()) else {}
    return [path for path, old in deleted.items() if committed.get(path) != old]


def _stands_alone(shop: FixContext, fix: Fix, change: Change) -> bool:
    """Whether the fix works on HEAD, without the uncommitted work that it was made beside."""
    head = shop.checkout.head()
    if head is None or all(map(shop.checkout.is_report, change.trees.diff(head, change.snapshot))):
        return True
    try:
        tree = change.trees.edited(head, entries_on(head, change))
    except ConflictError:
        return False
    return _passes(shop, fix, tree, "on HEAD")


def _passes(shop: FixContext, fix: Fix, tree: str, stage: str) -> bool:
    with shop.bench() as bench:
        results = bench.run_at(tree, stage)
    return all(name in results and fix.allows(results[name]) for name in fix.witnesses)


def _apply(shop: FixContext, fix: Fix, change: Change, edits: list[Edit]) -> Result:
    root, undo = shop.attempt.repo.path, f"To take it back: resolverd undo {shop.records.key[:8]}"
    with journal.applying(root, edits):
        setback = _recheck(shop, fix)
        others = _edited_by_others(shop, fix, change) if setback else []
        if setback and not others:
            journal.roll_back(root)
            rebuilt = rebuild(shop.attempt.shell, shop.attempt.repo, {})
            after = f"Rebuilding then failed too: {rebuilt.why}" if rebuilt else ""
            why = f"the fix was proven, but in the live checkout {setback.why}, so it was taken back"
            return _final(shop, sentences(why, after, shop.keep(change)), fix, setback.output)
        if edits:
            shop.records.save_landing(edits)
    if setback:
        why = (
            f"the fix was proven and landed ({name_some(fix.paths)}), but in the live checkout {setback.why}. Others "
            f"edited the tree meanwhile ({name_some(others, 5)}), so this is inconclusive and the fix was left in place"
        )
        return _final(shop, sentences(why, undo), fix, setback.output, Reason.UNPROVEN)
    files = (path if new else f"{path} (deleted)" for path, (_, new) in change.differences.items())
    where = f"Changed, in the working tree and uncommitted: {name_some(files)}."
    return _done(shop, fix, where, undo if shop.records.landing() else "")


def _confirm(shop: FixContext, fix: Fix, what: str, unused: Change | None = None) -> Result:
    """For a fix that got there without us. The reporter's retry still needs it built."""
    if setback := _recheck(shop, fix):
        why = sentences(what, f"Yet in the live checkout {setback.why}", shop.keep(unused) if unused else "")
        return _final(shop, why, fix, setback.output)
    return _done(shop, fix, what, "", ours=unused is None)


def _recheck(shop: FixContext, fix: Fix) -> CheckFailure | None:
    shell = shop.attempt.shell
    if setback := rebuild(shell, shop.attempt.repo, fix.still_failing):
        return setback
    wanted = [check for check in shop.checks if check.kind.must_pass or check.name in fix.witnesses]
    if missing := set(fix.witnesses).difference(check.name for check in wanted):
        return CheckFailure(f"the {missing.pop()} that proved it is no longer set", "")
    for check in wanted:
        if not fix.allows(result := run_check(shell, check, "in the live checkout")):
            return CheckFailure(str(result), result.run.digest)
    return None


def _edited_by_others(shop: FixContext, fix: Fix, change: Change) -> list[str]:
    since = change.trees.diff(change.tree, shop.checkout.snapshot(when_quiet=False))
    return [
        path
        for path, (old, _) in since.items()
        if path not in fix.noise and not _BUILT.search(path) and (old or _WRITTEN_BY_HAND.search(path))
    ]


def _await_review(shop: FixContext, fix: Fix, change: Change, because: str) -> Failed:
    shop.records.expect_merge(change.files)
    kept = shop.keep(change, stands_alone=_stands_alone(shop, fix, change))
    why = sentences(f"the fix is proven, but was not applied because {because}", kept, fix.how)
    return _final(shop, why, fix, reason=Reason.AWAITING_REVIEW)


def _final(shop: FixContext, why: str, fix: Fix, output: str = "", reason: Reason = Reason.NOT_FIXED) -> Failed:
    """A fix that exists is a person's to look at. Paying the next fixer for another would not help."""
    shop.attempt.disown_servers()
    why = sentences(why, fix.summary and f"It said: {fix.summary}", fix.cost and f"Cost: {fix.cost}")
    return Failed(why, output, reason, final=True, proof=Proof(fix.proof) if reason is Reason.AWAITING_REVIEW else None)


def _done(shop: FixContext, fix: Fix, what: str, undo: str, *, ours: bool = True) -> Done:
    shop.attempt.disown_servers()
    retried = f"{shop.reproduction} passes there." if shop.reproduction else NOT_RETRIED
    how = fix.how if ours else "What failed on our snapshot passes on the checkout as it is now."
    lines = [
        f"{fix.playbook}: {fix.summary}" if fix.summary and ours else "",
        what,
        f"Proof: {how} Checked again in the live checkout. {retried}",
        fix.cost and f"Cost: {fix.cost}.",
        undo,
    ]
    return Done(Proof(fix.proof), "\n".join(filter(None, lines)), changed_code=True)
