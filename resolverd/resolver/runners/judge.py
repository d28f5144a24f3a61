"""What becomes of a change, whoever made it: guarded and proven, then handed over to land, or kept."""

import time

from resolverd.fixes.change import Change
from resolverd.fixes.checks.run import CheckRunner, Results
from resolverd.fixes.guard import rules as guard
from resolverd.fixes.guard.check_config import launchers_of
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.proof.prove import Proven, Rejected, prove
from resolverd.reports.outcome import Reason
from resolverd.resolver.plan import LANDING
from resolverd.resolver.runners.base import Failed, Later
from resolverd.resolver.runners.fix_context import FixContext
from resolverd.resolver.runners.local_fixer import Round
from resolverd.resolver.runners.steps import sentences


def has_given_up(done: Round, change: Change) -> bool:
    return done.failed or (not change.differences and (done.is_no_bug or done.needs_person))


def is_worth_another_round(shop: FixContext, rejected: Rejected, done: Round) -> bool:
    return not (rejected.hopeless or done.trouble or done.unavailable) and shop.attempt.claim.is_wanted()


def judge(shop: FixContext, bench: CheckRunner, change: Change, before: Results) -> Proven | Rejected:
    if not change.differences:
        return Rejected("it changed nothing (ignored files, dependencies and submodules do not count)")
    attempt, repo = shop.attempt, shop.attempt.repo
    rules = guard.GuardRules(
        settings=shop.settings,
        report_folder=shop.checkout.report_folder,
        launchers=launchers_of(shop.checks, repo.path),
        secrets=attempt.log.secrets,
    )
    if violations := guard.violations_in(change, rules):
        return Rejected(attempt.log.scrub(f"the change was refused: {'; '.join(violations[:10])}"))
    needs_test = repo.foundation.bug_fix.require_regression_test and attempt.playbook.fixer is not None
    return prove(bench, attempt.report, change, before, require_regression_test=needs_test)


def hand_over(shop: FixContext, change: Change, proven: Proven, done: Round, cost: str, noise: list[str]) -> Later:
    """Landing needs the checkout's lock, which is not waited for on this thread. From here a kill costs no new run."""
    fix = Fix(
        playbook=shop.attempt.playbook.name,
        snapshot=change.snapshot,
        tree=change.tree,
        paths=list(change.differences),
        proof=proven.proof,
        witnesses=proven.proving_checks,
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


def failure(shop: FixContext, change: Change, done: Round, rejected: Rejected | None, cost: str) -> Failed:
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
