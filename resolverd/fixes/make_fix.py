"""Makes and proves a change in a workspace. It knows nothing of claims, budgets or the ledger, and lands nothing."""

from dataclasses import replace
from typing import Protocol

from resolverd.fixes.change import Change
from resolverd.fixes.checks.rewrites import recall_rewrites, remember_rewrites, rewrites_in
from resolverd.fixes.checks.run import CheckRunner, Results, open_runner
from resolverd.fixes.guard.rules import violations_in
from resolverd.fixes.proof.prove import Proven, Rejected, prove
from resolverd.fixes.request import FixRequest, FixResult, NothingToFix, Round, RunRound, Task
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.shell import Shell


class Observer(Protocol):
    """Whoever is waiting for the fix."""

    def say(self, doing: str) -> None: ...

    def is_wanted(self) -> bool: ...


def make_fix(
    request: FixRequest, run_round: RunRound, checkout: Checkout, shell: Shell, observer: Observer
) -> FixResult | NothingToFix:
    """Runs the checks on the snapshot, then gives the fixer its rounds until a change is proven.

    `checkout` holds the request's trees, and every command runs through `shell`.
    """
    observer.say("running the checks on a snapshot")
    with open_runner(checkout, shell, request.rules.settings, request.checks) as runner:
        before = runner.run_at(request.snapshot, "before the change")
        # Only added to, since a check that fails may not get as far as writing.
        remember_rewrites(checkout.home, {**recall_rewrites(checkout.home), **rewrites_in(runner.writes)})
        for result in before.values():
            if result.passed and result.check.kind.declines_if_passing:
                return NothingToFix(result.run.notes or "its verify passes already, so this is not its fault to mend")
        tree, rejected = request.start, None
        for number in range(request.first_round, request.last_round + 1):
            observer.say(f"making a fix, round {number} of up to {request.last_round}")
            done = run_round(Task(request=request, runner=runner, before=before, tree=tree, rejected=rejected))
            previous, tree = tree, done.tree or tree
            change = Change(checkout.trees, request.snapshot, tree)
            if done.later or done.failed or ((done.is_no_bug or done.needs_person) and not change.differences):
                break
            if rejected is None or tree != previous:
                observer.say("proving the fix")
                verdict = judge(request, runner, change, before)
                if isinstance(verdict, Proven):
                    remember_rewrites(checkout.home, rewrites := rewrites_in(runner.writes))
                    return FixResult(tree=tree, last_round=done, verdict=verdict, changed_by_checks=sorted(rewrites))
                rejected = verdict
            if rejected.hopeless or done.trouble or done.unavailable or not observer.is_wanted():
                break
    return FixResult(tree=tree, last_round=done, verdict=rejected)


def judge(request: FixRequest, runner: CheckRunner, change: Change, before: Results) -> Proven | Rejected:
    """Puts a change through the guard, and then the proof."""
    if not change.differences:
        return Rejected("it changed nothing in its workspace (ignored files, dependencies and submodules do not count)")
    if violations := violations_in(change, request.rules):
        return Rejected(runner.checkout_shell.log.scrub(f"the change was refused: {'; '.join(violations[:10])}"))
    return prove(runner, request.report, change, before, require_regression_test=request.require_regression_test)


def in_workspace(edit: RunRound, checkout: Checkout) -> RunRound:
    """Wraps a fixer that edits the workspace's files, so that its rounds return their trees."""
    trees, made_by_checks = checkout.trees, set[str]()

    def run_round(task: Task) -> Round:
        workspace, snapshot = task.runner.workspace, task.request.snapshot
        if task.rejected or task.tree != snapshot:
            task.runner.prepare(task.tree, committed=snapshot)
        # What the checks made or altered by themselves is no part of the fix.
        start = workspace.read_tree()
        if not task.rejected:
            made_by_checks.update(path for path, (old, _) in trees.diff(task.tree, start).items() if not old)
        if (done := edit(task)).later:
            return done
        changed = trees.diff(start, workspace.read_tree())
        edits = {path: new for path, (_, new) in changed.items() if path not in made_by_checks}
        return replace(done, tree=trees.edited(task.tree, edits))

    return run_round
