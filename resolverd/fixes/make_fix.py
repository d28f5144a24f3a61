"""Makes and proves a change in a workspace. It knows nothing of claims, budgets or the ledger, and lands nothing."""

import functools
from dataclasses import replace
from typing import Protocol

from resolverd.fixes.change import Change
from resolverd.fixes.checks.baselines import baseline_at, refreshed, remember_baseline
from resolverd.fixes.checks.only_inside import compare_outside
from resolverd.fixes.checks.rewrites import recall_rewrites, remember_rewrites, rewrites_in
from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results, open_runner
from resolverd.fixes.checks.unrunnable import why_cannot_run
from resolverd.fixes.guard.rules import violations_in
from resolverd.fixes.proof.matching import is_related
from resolverd.fixes.proof.parts import Parts
from resolverd.fixes.proof.prove import open_trial, prove
from resolverd.fixes.proof.sandbox_effects import SandboxEffects
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.fixes.request import FixRequest, FixResult, NothingToFix, Round, RunRound, Task
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.reports.outcome import Reason
from resolverd.shell import Shell


class Observer(Protocol):
    """Whoever is waiting for the fix."""

    def say(self, doing: str) -> None: ...

    def is_wanted(self) -> bool: ...


def make_fix(
    request: FixRequest, run_round: RunRound, checkout: Checkout, shell: Shell, observer: Observer
) -> FixResult | NothingToFix | Rejected:
    """Runs the checks on the snapshot, then gives the fixer its rounds until a change is proven.

    `checkout` holds the request's trees, and every command runs through `shell`. A bare rejection means that the
    fixer was not started, since nothing could prove its work.
    """
    observer.say("running the checks on a snapshot")
    with open_runner(checkout, shell, request.rules.settings, request.checks) as runner:
        before = baseline_at(runner, checkout, request.snapshot)
        # Only added to, since a check that fails may not get as far as writing.
        remember_rewrites(checkout.home, {**recall_rewrites(checkout.home), **rewrites_in(runner.writes)})
        for result in before.values():
            if result.passed and result.check.kind.declines_if_passing:
                return NothingToFix(result.run.notes or "its verify passes already, so this is not its fault to mend")
        compare = functools.partial(compare_outside, runner, checkout, shell, request.snapshot)
        effects = SandboxEffects(request.report, before, compare)
        if why := effects.obstacle() or _why_unprovable(request, before):
            return why
        first = Task(request=request, runner=runner, before=before, tree=request.start, rejected=None)
        made = _rounds(first, run_round, checkout, observer)
        if checkout.sandbox is None:
            return made
        caveat = " ".join(filter(None, (made.last_round.caveat, effects.caveat(made.verdict))))
        return replace(made, last_round=replace(made.last_round, caveat=caveat))


def _rounds(first: Task, run_round: RunRound, checkout: Checkout, observer: Observer) -> FixResult:
    request, runner, before, tree, rejected = first.request, first.runner, first.before, first.tree, first.rejected
    for number in range(request.first_round, request.last_round + 1):
        observer.say(f"making a fix, round {number} of up to {request.last_round}")
        done = run_round(replace(first, before=before, tree=tree, rejected=rejected))
        previous, tree = tree, done.tree or tree
        change = Change(checkout.trees, request.snapshot, tree)
        if done.later or done.failed or ((done.is_no_bug or done.needs_person) and not change.differences):
            break
        if rejected is None or tree != previous:
            observer.say("proving the fix")
            verdict = judge(request, runner, checkout, change, before)
            # An install, and not the change, may be what lies between the two results.
            if runner.workspace.have_packages_changed():
                before = runner.run_at(request.snapshot, "before the change, with the packages as they are now")
                verdict = judge(request, runner, checkout, change, before)
            if isinstance(verdict, Proven):
                remember_rewrites(checkout.home, rewrites := rewrites_in(runner.writes))
                return FixResult(tree=tree, last_round=done, verdict=verdict, changed_by_checks=sorted(rewrites))
            rejected = verdict
        if rejected.hopeless or done.trouble or done.unavailable or not observer.is_wanted():
            break
    return FixResult(tree=tree, last_round=done, verdict=rejected)


def judge(
    request: FixRequest, runner: CheckRunner, checkout: Checkout, change: Change, before: Results
) -> Proven | Rejected:
    """Puts a change through the guard, and then the proof."""
    if not change.differences:
        return Rejected("it changed nothing in its workspace (ignored files, dependencies and submodules do not count)")
    if violations := violations_in(change, request.rules):
        return Rejected(runner.checkout_shell.log.scrub(f"the change was refused: {'; '.join(violations[:10])}"))
    trial = open_trial(runner, request.report, Parts(change, request.rules), before)
    verdict = prove(trial, require_regression_test=request.require_regression_test)
    if isinstance(verdict, Proven):
        # Once it has landed, this is the tree that the next fix starts from.
        remember_baseline(checkout, change.tree, trial.after.values())
    elif any(result.is_recalled for result in before.values()):
        fresh = refreshed(runner, checkout, change.snapshot, before)
        if any(_outcome(fresh[name]) != _outcome(result) for name, result in before.items() if result.is_recalled):
            return judge(request, runner, checkout, change, fresh)
    return verdict


def _outcome(result: CheckResult) -> tuple[object, ...]:
    statuses = {test.id: test.status for test in (result.tests or {}).values()}
    return result.passed, result.summary.failures, result.summary.tests, statuses


def _why_unprovable(request: FixRequest, before: Results) -> Rejected | None:
    """Says why no change could be proven, if none of the checks that could do so runs in the workspace."""
    proving = [each for each in before.values() if not each.check.only_reads_source] or list(before.values())
    # The report may be about just that, and a fix may then be possible.
    if not proving or any(is_related(request.report, each.run.output) for each in before.values() if not each.passed):
        return None
    if not all(causes := [why_cannot_run(each) for each in proving]):
        return None
    why = f"no fixer was started, since {proving[0].check} cannot run in the workspace: {causes[0]}"
    return Rejected(f"{why}. `resolverd doctor --checks` tries it there", proving[0].run.digest, Reason.UNAVAILABLE)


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
