"""Runs a check again where a verdict would rest on one failure, since a check may be flaky."""

import time
from collections.abc import Callable

from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results
from resolverd.fixes.proof.baseline import Baseline

# A check that is quicker than this is repeated twice, which also finds out one that fails every other time.
_QUICK_SECONDS = 10


def fails_again(runner: CheckRunner, tree: str, name: str, is_same_failure: Callable[[CheckResult], bool]) -> bool:
    """Whether a check that failed on the tree keeps doing so. One that does not is remembered as flaky."""
    for _ in range(2):
        started = time.monotonic()
        if not is_same_failure(runner.run_at(tree, "again, in case it is flaky", up_to=name)[name]):
            runner.flaky.add(name)
            return False
        if time.monotonic() - started > _QUICK_SECONDS:
            break
    return True


def run_forgiving(runner: CheckRunner, tree: str, stage: str, baseline: Baseline) -> Results:
    """Runs the checks, and once more each that has a new failure. If that is then gone, the second result counts."""
    results = dict(runner.run_at(tree, stage))
    for name, result in results.items():
        # One that ran out of time would take as long again.
        if result.passed or result.run.code is None or not baseline.how_worse(result):
            continue
        again = runner.run_at(tree, f"{stage}, again", up_to=name)[name]
        if baseline.how_worse(again):
            break
        runner.flaky.add(name)
        results[name] = again
    return results
