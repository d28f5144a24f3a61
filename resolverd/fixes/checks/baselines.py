"""Remembers how the checks ended on a tree, so that a fix which starts from that tree need not run them all again.

Dependencies and services may have changed since. So tests that failed are run again, and no change is refused on the
strength of a recalled result: see `judge` in make_fix.py.
"""

import contextlib
import hashlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.results import CheckSummary, summarize
from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results
from resolverd.fixes.checks.test_result import TestResult
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.shell import CommandResult
from resolverd.util.stored import read_record, write_record
from resolverd.util.times import DAY

_FOLDER = "baselines"
_MOST_KEPT = 24
_STAGE = "before the change"


@dataclass(frozen=True, kw_only=True)
class _Record:
    at: float
    summary: CheckSummary
    tests: Sequence[TestResult] | None


def baseline_at(runner: CheckRunner, checkout: Checkout, tree: str) -> Results:
    """Returns the checks' results on the tree, running as little as it can."""
    known = {check.name: found for check in runner.checks if (found := _recall(checkout, tree, check, runner))}
    runner.suites.update(name for name, result in known.items() if result.tests)
    wanted = {
        check.name: known[check.name].failed_tests if check.name in known else []
        for check in runner.checks
        if check.name not in known or not known[check.name].passed
    }
    results = {**known, **runner.run_at(tree, _STAGE, wanted)}
    for name, result in results.items():
        if result.is_focused and _failures(result) == _failures(known[name]):
            tests = {**(known[name].tests or {}), **(result.tests or {})}
            results[name] = CheckResult(result.check, result.run, summarize(result.run, tests), tests, is_recalled=True)
        elif result.is_focused:
            results[name] = runner.run_at(tree, _STAGE, {name: []})[name]
    remember_baseline(checkout, tree, results.values())
    return {check.name: results[check.name] for check in runner.checks}


def refreshed(runner: CheckRunner, checkout: Checkout, tree: str, before: Results) -> Results:
    """Returns `before` with each recalled result replaced by that of a whole run."""
    fresh = runner.run_at(tree, _STAGE, {name: [] for name, result in before.items() if result.is_recalled})
    remember_baseline(checkout, tree, fresh.values())
    return {**before, **fresh}


def remember_baseline(checkout: Checkout, tree: str, results: Iterable[CheckResult]) -> None:
    # With no failed test to run again, nothing short of the whole check could confirm a failure.
    for result in results:
        if _may_be_recalled(result.check) and not result.is_recalled and not result.is_focused:
            file = _file(checkout, tree, result.check)
            file.unlink(missing_ok=True)
            if result.passed or (result.failed_tests and result.summary.is_itemised):
                # The errors are left out: they are large, and the failed tests are run again.
                tests = result.tests and [replace(each, error="", trace="") for each in result.tests.values()]
                file.parent.mkdir(exist_ok=True)
                write_record(file, asdict(_Record(at=time.time(), summary=result.summary, tests=tests or None)))
    with contextlib.suppress(FileNotFoundError):  # Another worker may be at it too.
        for file in sorted((checkout.home / _FOLDER).glob("*.json"), key=lambda each: each.stat().st_mtime)[
            :-_MOST_KEPT
        ]:
            file.unlink()


def _recall(checkout: Checkout, tree: str, check: Check, runner: CheckRunner) -> CheckResult | None:
    try:
        record = read_record(_file(checkout, tree, check), _Record) if _may_be_recalled(check) else None
    except ResolverdError:  # The check is run, and the record written afresh.
        return None
    if record is None or not 0 <= time.time() - record.at < DAY:
        return None
    code = 0 if record.summary.passed else 1
    run = CommandResult(code, f"exited {code}", "", False, notes="", tree=None, cwd=runner.workspace.path)
    tests = None if record.tests is None else {each.id: each for each in record.tests}
    return CheckResult(check, run, record.summary, tests, is_recalled=True)


def _may_be_recalled(check: Check) -> bool:
    # The others need what a build makes, and a playbook's verify depends on the report.
    return not check.is_build and not check.kind.declines_if_passing


def _file(checkout: Checkout, tree: str, check: Check) -> Path:
    # A check may end otherwise in the sandbox, or with more of it opened.
    allow = repr(checkout.sandbox.repo.settings.sandbox_allow) if checkout.sandbox else ""
    key = hashlib.sha256(f"{tree} {check.command} {check.results}{allow}".encode("utf-8", "replace"))
    return checkout.home / _FOLDER / f"{key.hexdigest()[:24]}.json"


def _failures(result: CheckResult) -> set[str]:
    return {each.id for each in result.failed_tests}
