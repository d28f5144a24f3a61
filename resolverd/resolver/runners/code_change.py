"""A code change, by the hook, the agent or an isolated recipe: made in a private checkout, then guarded and proven."""

import os
import time
from collections.abc import Callable

from resolverd.errors import DamagedError, ResolverdError, explain
from resolverd.fixes.agents.fixer import fixer_of, why_unavailable
from resolverd.fixes.change import Change
from resolverd.fixes.checks.run import CheckRunner, Results, run_check
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.proof.prove import Proven, Rejected
from resolverd.reports.outcome import Proof, Reason
from resolverd.resolver.plan import MERGED, PROPOSED
from resolverd.resolver.runners import judge
from resolverd.resolver.runners.attempt import Attempt
from resolverd.resolver.runners.base import Declined, Done, Failed, Later, Result
from resolverd.resolver.runners.fix_context import FixBase, FixContext, find_ground
from resolverd.resolver.runners.landing import land
from resolverd.resolver.runners.local_fixer import Delegate, Round
from resolverd.resolver.runners.steps import ask_when, later
from resolverd.util.process.run import Command


def run_code_change(attempt: Attempt) -> Result:
    result = _run(attempt)
    if attempt.handle.get("request") and attempt.handle.get("stage") != PROPOSED and not isinstance(result, Later):
        from resolverd.resolver.runners.pull_request import turn_down

        why = result.account if isinstance(result, Done) else result.why
        return turn_down(FixContext(attempt), why, result.output if isinstance(result, Failed) else "")
    return result


def _run(attempt: Attempt) -> Result:
    try:
        if attempt.handle.get("stage"):
            shop, leader = FixContext(attempt), attempt.handle.get("heir_of")
            if (
                leader
                and attempt.handle["stage"] == MERGED
                and (fix := FixStore(attempt.job.ledger.state, leader).fix())
            ):
                shop.records.save_fix(fix)
            return land(shop)
        # A cloud run that is paid for is seen through, whatever has changed since.
        if not attempt.handle.get("agent") and (obstacle := ask_when(attempt) or _unavailable(attempt)):
            return obstacle
        return _make(FixContext(attempt))
    except (ResolverdError, OSError) as error:
        # An answer, rather than the engine's retry: each of those could be another paid run.
        # A damaged record may hold a fix or a run that is paid for, so no other fixer is tried.
        return Failed(attempt.log.scrub(explain(error, attempt.repo.path)), final=isinstance(error, DamagedError))


def _unavailable(attempt: Attempt) -> Failed | None:
    if (kind := attempt.playbook.fixer) is None:
        return None
    fixer = fixer_of(attempt.repo, kind)
    why = why_unavailable(fixer, attempt.job.ledger.budget, time.time())
    return Failed(why, reason=Reason.UNAVAILABLE, paused=True) if why else None


def _make(shop: FixContext) -> Result:
    attempt, may_be_gone = shop.attempt, not shop.attempt.handle.get("request")
    if may_be_gone and shop.reproduction and run_check(attempt.shell, shop.reproduction, "in the live checkout").passed:
        return Done(Proof.CHECKED, f"The fault is gone: {shop.reproduction} passes now, so nothing was changed.")
    ground = find_ground(shop)
    # Under the checkout's lock, so that no duplicate can start between our looking and our saying so.
    attempt.job.ledger.history.lead(attempt.job.key)
    attempt.job.release_checkout()
    shop.say("running the checks on a snapshot")
    with shop.bench() as bench:
        before = bench.run_at(ground.snapshot, "before the change")
        if passing := next(
            (each for each in before.values() if each.passed and each.check.kind.declines_if_passing), None
        ):
            return Declined(passing.run.notes or "its verify passes already, so this is not its fault to mend")
        if attempt.playbook.fixer is None:
            return _rounds(shop, bench, ground, before, lambda _: _run_steps(attempt, bench), lambda: "", count=1)
        fixer = fixer_of(attempt.repo, attempt.playbook.fixer)
        if fixer.is_cloud:
            from resolverd.resolver.runners.cloud_fixer import Cloud

            return Cloud(shop, fixer, ground, bench, before).work()
        delegate = Delegate(attempt, fixer, bench, before, ground)
        return _rounds(shop, bench, ground, before, delegate.work, lambda: delegate.cost, count=2)


def _rounds(
    shop: FixContext,
    bench: CheckRunner,
    ground: FixBase,
    before: Results,
    work: Callable[[Rejected | None], Round],
    cost: Callable[[], str],
    count: int,
) -> Result:
    trees, snapshot, rejected = shop.checkout.trees, ground.snapshot, None
    if ground.start != snapshot:
        bench.prepare(ground.start, committed=snapshot)
    start = bench.workspace.read_tree()
    noise = trees.diff(ground.start, start)
    change = Change(trees, snapshot, ground.start)
    for number in range(1, count + 1):
        shop.say(f"making a fix, round {number} of up to {count}")
        done = work(rejected)
        if done.later:
            return later(shop.attempt, done.later)
        # What the checks made or altered by themselves is no part of the fix.
        made = trees.diff(start, bench.workspace.read_tree())
        edits = {path: new for path, (_, new) in made.items() if path not in noise or noise[path].old}
        previous, change = change, Change(trees, snapshot, trees.edited(change.tree, edits))
        if judge.has_given_up(done, change):
            break
        if rejected is None or change.tree != previous.tree:
            shop.say("proving the fix")
            judged = judge.judge(shop, bench, change, before)
            if isinstance(judged, Proven):
                return judge.hand_over(shop, change, judged, done, cost(), sorted(bench.changed_by_checks))
            rejected = judged
        if number == count or not judge.is_worth_another_round(shop, rejected, done):
            break
        bench.prepare(change.tree, committed=snapshot)
        start = bench.workspace.read_tree()
    return judge.failure(shop, change, done, rejected, cost())


def _run_steps(attempt: Attempt, bench: CheckRunner) -> Round:
    ran = bench.shell.run("run", Command.steps(attempt.playbook.run), attempt.playbook.timeout)
    if ran.passed:
        return Round(summary=ran.notes or attempt.playbook.description.strip())
    postponed = ran if ran.code == os.EX_TEMPFAIL else None
    return Round(summary=ran.notes, trouble=f"run {ran.how_ended}", tail=ran.tail, failed=True, later=postponed)
