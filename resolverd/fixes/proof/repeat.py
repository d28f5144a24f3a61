"""Runs a check again where a verdict would rest on one run, since a check may be flaky."""

import time
from collections.abc import Callable, Iterator, Sequence

from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results, run_check
from resolverd.fixes.checks.test_result import Status, TestResult
from resolverd.fixes.proof.baseline import Baseline

_STAGE = "again, in case it is flaky"
# A run that takes longer than this is repeated only once.
_QUICK_SECONDS = 10

Expected = Callable[[CheckResult], bool]


def is_steady(runner: CheckRunner, tree: str, name: str, tests: Sequence[TestResult], as_expected: Expected) -> bool:
    """Whether those tests, or else the whole check, keep ending as expected on the tree. If not, the check is flaky."""
    seen = set()
    for result in _repeats(runner, tree, name, tests):
        seen.add(as_expected(result))
        if False in seen and not result.is_focused:
            break
    # Tests that always end otherwise when run alone depend on those that run before them.
    if seen == {False} and result.is_focused:
        return is_steady(runner, tree, name, (), as_expected)
    if False in seen:
        runner.flaky.add(name)
    return False not in seen


def fail_in(tests: Sequence[TestResult]) -> Expected:
    return lambda result: all(result.status_of(each) is Status.FAILED for each in tests)


def _repeats(runner: CheckRunner, tree: str, name: str, tests: Sequence[TestResult]) -> Iterator[CheckResult]:
    # Held throughout, as for any run of the checks.
    with runner.checkout_shell.checks_lock():
        started = time.monotonic()
        yield (first := runner.run_at(tree, _STAGE, {name: tests})[name])
        if time.monotonic() - started > _QUICK_SECONDS:
            return
        # Two repeats also find out a test that fails every other time. The build is not made again for a few tests.
        if first.is_focused:
            yield run_check(runner.shell, first.check, _STAGE, tests)
        else:
            yield runner.run_at(tree, _STAGE, {name: ()})[name]


def run_forgiving(runner: CheckRunner, tree: str, stage: str, baseline: Baseline) -> Results:
    """Runs the checks, and once more each that has a new failure. If that is then gone, the second result counts."""
    results = dict(runner.run_at(tree, stage))
    for name, result in results.items():
        before = baseline.before[name]
        # One that ran out of time would take as long again.
        if result.passed or result.run.code is None or not baseline.how_worse(result):
            continue
        # A test that comes with the change has no such excuse.
        if before.tests and any(each.id not in before.tests for each in result.failed_tests):
            break
        again = runner.run_at(tree, f"{stage}, again", {name: ()})[name]
        if baseline.how_worse(again):
            break
        runner.flaky.add(name)
        results[name] = again
    return results
