"""Closes a report with no run of its own, when its fault was mended for another report, or by a person."""

import os
from collections.abc import Sequence

from resolverd.fixes.checks.discover import checks_for
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.landing.after_land import rebuild
from resolverd.fixes.landing.edits import file_equals
from resolverd.fixes.landing.live import LiveCheckout
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.reports.notes import NOT_RETRIED
from resolverd.reports.outcome import Proof
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.duplicates import awaits_restart
from resolverd.resolver.plan import Retry
from resolverd.resolver.results import Declined, Done, Shared
from resolverd.state.ledger.history import HistoryEntry

_NO_EVIDENCE = Declined("nothing is left that could show that the fault is gone")


def run_earlier_fix(attempt: Attempt) -> Done | Shared | Declined:
    plan, checks = attempt.plan, checks_for(attempt.repo, attempt.report, attempt.playbook)
    if plan.retry:
        return _after_retry(attempt, checks, plan.retry)
    if plan.recurs and awaits_restart(plan.recurs):
        store = FixStore(attempt.ledger.state, plan.recurs.key)
        if fix := store.fix():
            return _remind_of_restart(attempt, checks, plan.recurs, store, fix)
    own = [check for check in checks if check.kind.must_pass]
    # Only a fix of this very fault has shown that the sandbox does not hide it.
    refusal = _run_all(attempt, own, is_proven=bool(plan.to_confirm and not plan.to_confirm.reason))
    if plan.to_confirm and plan.to_confirm.reason:
        return Shared(plan.to_confirm) if refusal else _gone(own[0])
    if refusal:
        return refusal
    if plan.to_confirm:
        return Shared(plan.to_confirm)
    return Done(Proof.CHECKED, f"A fix has landed since this was filed, and {own[0]} passes now.", conclusive=True)


def _remind_of_restart(
    attempt: Attempt, checks: Sequence[Check], earlier: HistoryEntry, store: FixStore, fix: Fix
) -> Done | Declined:
    root, edits = attempt.repo.path, store.landing()
    # A regression test that was reverted along with its fix no longer fails.
    if not all(os.path.lexists(root / edit.path) for edit in edits if edit.after) or any(
        file_equals(root, edit.path, edit.before) for edit in edits
    ):
        return Declined("the earlier fix is no longer in the checkout")
    wanted = _proving(checks, fix)
    what = f"This was fixed for {earlier.error_id}, and {_named(wanted)} still passes, "
    what += "so the server has most likely not been restarted since."
    return _run_all(attempt, wanted, fix) or Done(Proof(fix.proof), what, changed_code=True, conclusive=True)


def _after_retry(attempt: Attempt, checks: Sequence[Check], retry: Retry) -> Done | Declined:
    """Looks for evidence that the fault is gone: a merged fix, the report's command, or a check that once showed it."""
    root, stores = attempt.repo.path, [FixStore(attempt.ledger.state, key) for key in retry.keys]
    # Whoever retries a report that its fix had resolved is saying that the fix was not enough.
    merged = next((store.fix() for store in stores if not retry.was_resolved and store.is_merged(root)), None)
    if merged:
        with attempt.shell.checks_lock(), (live := _live(attempt)).protected("`after_land`"):
            failure = rebuild(live, attempt.repo, merged.still_failing)
        if failure:
            return Declined(f"the fix that awaited review is in the checkout, but {failure.why}")
        wanted = _proving(checks, merged)
        what = f"The fix that awaited review is in the checkout, and {_named(wanted)} passes there."
        return _run_all(attempt, wanted, merged) or Done(Proof(merged.proof), what, changed_code=True, conclusive=True)
    if own := [check for check in checks if check.kind.must_pass]:
        return _run_all(attempt, own, is_proven=False) or _gone(own[0])
    seen = {each.command: each for store in reversed(stores) for each in store.seen_failures()}
    if not (wanted := [check for check in checks if str(check.command) in seen]):
        return _NO_EVIDENCE
    for check in wanted:
        shown, result = seen[str(check.command)], _live(attempt).run_check(check)
        if not shown.is_gone_in(result.summary_like(shown.summary)):
            return Declined(f"the fault is not shown to be gone: {result}")
    what = f"The fault is gone: {_named(wanted)} showed it before and no longer does, so nothing was changed."
    return Done(Proof.CHECKED, what, NOT_RETRIED, changed_code=True, conclusive=True)


def _gone(own: Check) -> Done:
    return Done(Proof.CHECKED, f"The fault is gone: {own} passes now, so nothing was changed.", conclusive=True)


def _proving(checks: Sequence[Check], fix: Fix) -> list[Check]:
    return [check for check in checks if check.kind.must_pass or check.name in fix.witnesses]


def _run_all(
    attempt: Attempt, checks: Sequence[Check], fix: Fix | None = None, *, is_proven: bool = True
) -> Declined | None:
    """Returns None if there are checks, and each passes, or is as good as it was when the fix was proven."""
    for check in checks:
        live = _live(attempt)
        result = live.run_check(check) if is_proven else live.run_as_reported(check)
        if not (fix.allows(result) if fix else result.passed):
            return Declined(f"an earlier fix does not cover this: {result}")
    return None if checks else _NO_EVIDENCE


def _live(attempt: Attempt) -> LiveCheckout:
    live = LiveCheckout.of(attempt.repo, attempt.ledger.state, attempt.scratch, attempt.shell)
    attempt.record_sandbox(live.sandbox_name)
    return live


def _named(checks: Sequence[Check]) -> str:
    return ", ".join(map(str, checks))
