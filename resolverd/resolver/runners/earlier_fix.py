"""Closes a report with no run of its own, when a fix that was made for another turns out to cover it."""

import os

from resolverd.fixes.checks.discover import checks_for
from resolverd.fixes.checks.run import run_check
from resolverd.fixes.landing.edits import file_equals
from resolverd.fixes.landing.records import FixStore
from resolverd.reports.outcome import Proof
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.duplicates import awaits_restart
from resolverd.resolver.results import Declined, Done


def run_earlier_fix(attempt: Attempt) -> Done | Declined:
    checks, earlier = checks_for(attempt.repo, attempt.report, attempt.playbook), attempt.plan.recurs
    wanted = [check for check in checks if check.kind.must_pass]
    store = FixStore(attempt.ledger.state, earlier.key) if earlier and awaits_restart(earlier) else None
    fix = store.fix() if store else None
    if store and fix:
        wanted += [check for check in checks if check.name in fix.witnesses and not check.kind.must_pass]
        edits = store.landing()
        # A regression test that was reverted along with its fix no longer fails.
        if not all(os.path.lexists(attempt.repo.path / edit.path) for edit in edits if edit.after) or any(
            file_equals(attempt.repo.path, edit.path, edit.before) for edit in edits
        ):
            return Declined("the earlier fix is no longer in the checkout")
    if not wanted:
        return Declined("nothing is left that could show that the earlier fix holds")
    for check in wanted:
        result = run_check(attempt.shell, check, "in the live checkout")
        if not (fix.allows(result) if fix else result.passed):
            return Declined(f"an earlier fix does not cover this: {result}")
    passing = ", ".join(map(str, wanted))
    if fix and earlier:
        what = f"This was fixed for {earlier.error_id}, and {passing} still passes, "
        what += "so the server has most likely not been restarted since."
        return Done(Proof(fix.proof), what, changed_code=True, conclusive=True)
    return Done(Proof.CHECKED, f"A fix has landed since this was filed, and {passing} passes now.", conclusive=True)
