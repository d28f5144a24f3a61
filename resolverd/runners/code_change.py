"""A code change, by the hook, the agent or an isolated recipe: made in a private checkout, then guarded and proven."""

import os
import time
from collections.abc import Callable

from resolverd.changes import guard
from resolverd.changes.bench import Bench, Results, run_check
from resolverd.changes.change import Change
from resolverd.changes.launchers import JUDGE_NAME, launchers_of
from resolverd.changes.proof import Proven, Rejected, Standard, prove
from resolverd.changes.records import Fix
from resolverd.errors import ResolverdError, explain
from resolverd.fixers import fixer_of
from resolverd.outcome import Proof, Reason
from resolverd.plan import LANDING
from resolverd.process.run import Command
from resolverd.runners.attempt import Attempt
from resolverd.runners.base import Declined, Done, Failed, Later, Result
from resolverd.runners.delegate import Delegate, Round
from resolverd.runners.landing import land
from resolverd.runners.steps import ask_when, later, sentences
from resolverd.runners.workshop import Workshop


def run_code_change(attempt: Attempt) -> Result:
    try:
        if attempt.handle.get("stage"):
            return land(Workshop(attempt))
        if obstacle := ask_when(attempt) or _unavailable(attempt):
            return obstacle
        return _make(Workshop(attempt))
    except (ResolverdError, OSError) as error:
        # An answer, rather than the engine's retry: each of those could be another paid run.
        return Failed(attempt.log.scrub(explain(error, attempt.repo.path)))


def _unavailable(attempt: Attempt) -> Failed | None:
    kind = attempt.playbook.fixer
    why = kind and attempt.job.ledger.budget.obstacle(fixer_of(attempt.repo, kind).allowance, time.time())
    return Failed(why, reason=Reason.UNAVAILABLE, paused=True) if why else None


def _make(shop: Workshop) -> Result:
    attempt = shop.attempt
    if shop.reproduction and run_check(attempt.shell, shop.reproduction, "in the live checkout").passed:
        return Done(Proof.CHECKED, f"The fault is gone: {shop.reproduction} passes now, so nothing was changed.")
    snapshot = shop.checkout.snapshot()
    # Under the checkout's lock, so that no duplicate can start between our looking and our saying so.
    attempt.job.ledger.history.lead(attempt.job.key)
    attempt.job.release_checkout()
    shop.say("running the checks on a snapshot")
    with shop.bench() as bench:
        before = bench.run_at(snapshot, "before the change")
        if "verify" in before and before["verify"].passed:
            return Declined(before["verify"].ran.notes or "its verify passes already, so this is not its fault to mend")
        if attempt.playbook.fixer is None:
            return _rounds(shop, bench, snapshot, before, lambda _: _run_steps(attempt, bench), lambda: "", count=1)
        delegate = Delegate(attempt, fixer_of(attempt.repo, attempt.playbook.fixer), bench, before)
        return _rounds(shop, bench, snapshot, before, delegate.work, lambda: delegate.cost, count=2)


def _rounds(
    shop: Workshop,
    bench: Bench,
    snapshot: str,
    before: Results,
    work: Callable[[Rejected | None], Round],
    cost: Callable[[], str],
    count: int,
) -> Result:
    trees, rejected = shop.checkout.trees, None
    start = bench.workspace.read_tree()
    noise = trees.diff(snapshot, start)
    change = Change(trees, snapshot, snapshot)
    for number in range(1, count + 1):
        shop.say(f"making a fix, round {number} of up to {count}")
        done = work(rejected)
        if done.later:
            return later(shop.attempt, done.later)
        # What the checks made or altered by themselves is no part of the fix.
        made = trees.diff(start, bench.workspace.read_tree())
        edits = {path: new for path, (_, new) in made.items() if path not in noise or noise[path].old}
        previous, change = change, Change(trees, snapshot, trees.edited(change.tree, edits))
        if _has_given_up(done, change):
            break
        if rejected is None or change.tree != previous.tree:
            shop.say("proving the fix")
            verdict = _judge(shop, bench, change, before)
            if isinstance(verdict, Proven):
                return _hand_over(shop, change, verdict, done, cost(), sorted(bench.noise))
            rejected = verdict
        if (
            number == count
            or rejected.hopeless
            or done.trouble
            or done.unavailable
            or not shop.attempt.claim.is_wanted()
        ):
            break
        bench.prepare(change.tree, committed=snapshot)
        start = bench.workspace.read_tree()
    return _failure(shop, change, done, rejected, cost())


def _has_given_up(done: Round, change: Change) -> bool:
    return done.failed or (not change.differences and (done.is_no_bug or done.needs_person))


def _judge(shop: Workshop, bench: Bench, change: Change, before: Results) -> Proven | Rejected:
    if not change.differences:
        return Rejected("it changed nothing (ignored files, dependencies and submodules do not count)")
    attempt, repo = shop.attempt, shop.attempt.repo
    rules = guard.Rules(
        settings=shop.settings,
        report_folder=shop.checkout.report_folder,
        launchers=launchers_of((str(check.command) for check in shop.checks if check.name != "reproduce"), repo.path)
        | launchers_of((str(check.command) for check in shop.checks), repo.path, JUDGE_NAME),
        secrets=attempt.log.secrets,
    )
    if objections := list(filter(None, [guard.too_large(change)])) or guard.objections(change.files, rules):
        return Rejected(attempt.log.scrub(f"the change was refused: {'; '.join(objections[:10])}"))
    standard = Standard(
        require_proof=shop.settings.require_proof,
        require_regression_test=repo.foundation.bug_fix.require_regression_test and attempt.playbook.fixer is not None,
    )
    return prove(bench, attempt.report, change, before, standard)


def _hand_over(shop: Workshop, change: Change, proven: Proven, done: Round, cost: str, noise: list[str]) -> Later:
    """Landing needs the checkout's lock, which is not waited for on this thread. From here a kill costs no new run."""
    fix = Fix(
        playbook=shop.attempt.playbook.name,
        snapshot=change.snapshot,
        tree=change.tree,
        paths=list(change.differences),
        proof=proven.proof,
        witnesses=proven.witnesses,
        how=proven.how,
        summary=done.summary,
        cost=cost,
        noise=noise,
        still_failing=proven.still_failing,
    )
    shop.records.save_fix(fix)
    shop.note_diff(change)
    shop.attempt.remember(stage=LANDING)
    return Later(time.time(), "the fix is proven, and about to land", at_once=True)


def _failure(shop: Workshop, change: Change, done: Round, rejected: Rejected | None, cost: str) -> Failed:
    kept = shop.keep(change) if change.differences else ""
    said = done.summary and f"It said: {done.summary}"
    if done.unavailable and not (rejected and change.differences):
        return Failed(sentences(done.unavailable, kept), done.tail, Reason.UNAVAILABLE, paused=True)
    if (done.is_no_bug or done.needs_person) and not change.differences:
        reason = Reason.NOT_A_BUG if done.is_no_bug else Reason.NOT_FIXED
        opening = "it found no bug in the code" if done.is_no_bug else "it says that this needs a person"
        return Failed(sentences(opening, said, cost and f"Cost: {cost}"), reason=reason, final=True)
    rejected = Rejected("") if done.failed or rejected is None else rejected
    why = sentences(done.trouble, rejected.why, done.unavailable, kept, said, cost and f"Cost: {cost}")
    return Failed(why, rejected.output or done.tail, rejected.reason)


def _run_steps(attempt: Attempt, bench: Bench) -> Round:
    ran = bench.shell.run("run", Command.steps(attempt.playbook.run), attempt.playbook.timeout)
    if ran.passed:
        return Round(summary=ran.notes or attempt.playbook.description.strip())
    postponed = ran if ran.code == os.EX_TEMPFAIL else None
    return Round(summary=ran.notes, trouble=f"run {ran.ending}", tail=ran.tail, failed=True, later=postponed)
