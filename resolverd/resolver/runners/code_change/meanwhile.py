"""Finds out whether somebody else has fixed the fault since the snapshot."""

from resolverd.fixes.change import Change, is_test_file
from resolverd.fixes.guard.rules import doubt_in_file, too_large, violations_in_files
from resolverd.fixes.landing.records import Fix
from resolverd.fixes.proof.parts import Parts
from resolverd.reports.outcome import Proof
from resolverd.resolver.runners.code_change.context import FixContext


def changed_tests(context: FixContext, since: Change) -> list[str]:
    """Returns the paths changed since the snapshot that are tests, or that decide which tests run."""
    paths = set(filter(is_test_file, since.differences))
    if not too_large(since):
        rules = context.request_on(since.snapshot).rules
        paths.update(
            file.path for file in since.files if violations_in_files([file], rules) or doubt_in_file(file, rules)
        )
    return sorted(paths)


def was_fixed_meanwhile(context: FixContext, fix: Fix, change: Change, since: Change) -> bool:
    """Whether the tests that proved the fix run and pass without it, on the code as it is now.

    They are taken from the snapshot, since a check also passes once its failing test is stashed, deleted or skipped.
    """
    if fix.proof == Proof.CHECKED:
        return False
    tree = since.only(since.differences.keys() - changed_tests(context, since))
    if fix.proof == Proof.REGRESSION_TEST:
        tree = Parts(change, context.request_on(change.snapshot).rules).tests_on_old_code(onto=tree)
    focus = {name: fix.proving_tests.get(name, ()) for name in fix.witnesses}
    with context.open_runner() as runner:
        results = runner.run_at(tree, "on the code as it is now", focus)
    return all(
        name in results
        and fix.allows(results[name])
        and (results[name].is_focused or (results[name].summary.tests or 0) >= fix.tests_before.get(name, 0))
        for name in fix.witnesses
    )
