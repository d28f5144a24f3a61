"""Rebuilds and checks a fix in the live checkout, which is where the reporter retries."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.fixes.change import Change, name_some
from resolverd.fixes.checks.run import Focus
from resolverd.fixes.landing.after_land import CheckFailure, confinement_note, rebuild
from resolverd.fixes.landing.edits import EditedError
from resolverd.fixes.landing.live import LiveCheckout
from resolverd.fixes.landing.merge import edits_for
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.fixes.workspace.checkout import Position
from resolverd.resolver.runners.code_change.context import FixContext

_WHEN = "while the fix was being checked in the checkout"


class DisturbedError(Exception):
    """Somebody used git under the recheck, so its result means nothing. The message follows "because"."""


@dataclass(frozen=True, kw_only=True)
class Recheck:
    failure: CheckFailure | None
    # The uncommitted files that `after_land` rewrote. They were put back, so what it built is not all there.
    put_back: Sequence[str]
    notes: Sequence[str]
    # Of the report's own command, only the tests that had failed were asked for.
    is_focused: bool


def recheck(context: FixContext, fix: Fix, applied: Change | None = None) -> Recheck:
    """Runs `after_land` and the proving checks. Raises DisturbedError, also if `applied` has left the checkout."""
    live, before, flaky = context.live(fix), context.checkout.position(), list[str]()
    focus = fix.proving_tests if applied and _is_as_proven(context, fix, applied) else {}
    with live.protected("`after_land`") as put_back:
        failure = rebuild(live, context.repo, fix.still_failing)
    failure = failure or _run_checks(context, fix, live, focus, flaky)
    if why := disturbance(before, context.checkout.position(), has_failed=failure is not None):
        raise DisturbedError(f"{why} {_WHEN}")
    if applied and (gone := _taken_out(context, applied)):
        raise DisturbedError(f"{name_some(gone)} was changed back {_WHEN}")
    is_focused = context.reproduction is not None and context.reproduction.name in focus
    notes = [*flaky, *live.notes, *filter(None, [confinement_note(live, context.repo)])]
    return Recheck(failure=failure, put_back=put_back, notes=notes, is_focused=is_focused)


def disturbance(before: Position, after: Position, *, has_failed: bool) -> str | None:
    """Says what was done with git between the two, if it spoils the result. A commit spoils no pass."""
    if after.branch != before.branch:
        return "another branch was checked out"
    if after.stash != before.stash:
        return "`git stash` was run"
    return "a git command moved or reset HEAD" if has_failed and after != before else None


def _is_as_proven(context: FixContext, fix: Fix, change: Change) -> bool:
    """Whether the checkout is the very tree on which the whole suite ran, so that its proving tests are enough."""
    if not fix.proving_tests:
        return False
    return change.trees.diff(change.tree, context.checkout.snapshot(when_quiet=False)).keys() <= {*fix.noise}


def _run_checks(
    context: FixContext, fix: Fix, live: LiveCheckout, focus: Focus, flaky: list[str]
) -> CheckFailure | None:
    wanted = [check for check in context.checks if check.kind.must_pass or check.name in fix.witnesses]
    if missing := set(fix.witnesses).difference(check.name for check in wanted):
        return CheckFailure(f"the {missing.pop()} that proved it is no longer set", "")
    for check in wanted:
        if fix.allows(result := live.run_check(check, only=focus.get(check.name, ()))):
            continue
        if result.run.code is None or not fix.allows(live.run_check(check, "in the live checkout, again")):
            return CheckFailure(with_hint(str(result), result.run), result.run.digest)
        if not result.is_focused:  # Tests that fail when run alone may only need those before them.
            flaky.append(f"In the live checkout {check} failed once and then did not, so it may be flaky.")
    return None


def _taken_out(context: FixContext, change: Change) -> list[str]:
    """Returns files that no longer hold the fix. One whose fixed lines were edited further, as by a formatter, does."""
    try:
        return [edit.path for edit in edits_for(change)]
    except EditedError as conflict:
        path, checkout = str(conflict), context.checkout
    trees = (checkout.head() or change.trees.empty(), checkout.snapshot(when_quiet=False))
    committed, now = (change.trees.entries(tree, change.differences) for tree in trees)
    # The conflict says nothing of the fix's other files.
    as_before = [each for each, (old, _) in change.differences.items() if now.get(each) == old]
    return as_before or ([path] if now.get(path) == committed.get(path) else [])
