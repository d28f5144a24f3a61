"""One change under proof, with the checks' results on each side of it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from resolverd.fixes.change import Change
from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results
from resolverd.fixes.checks.test_result import TestResult
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.parts import Parts
from resolverd.reports.outcome import Proof
from resolverd.reports.report import Report


@dataclass(frozen=True, kw_only=True)
class Trial:
    runner: CheckRunner
    report: Report
    parts: Parts
    baseline: Baseline
    after: Results

    @property
    def change(self) -> Change:
        return self.parts.change

    @property
    def before(self) -> Results:
        return self.baseline.before

    @functools.cached_property
    def failing(self) -> list[CheckResult]:
        return [result for result in self.after.values() if not result.passed]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """A failure on the old code that is gone on the new."""

    proof: Proof
    # The run that had it.
    failed: CheckResult
    # The tests that had it, as they ended there. Empty if the runner does not say, or if the failure is no test's.
    tests: Sequence[TestResult] = ()
    doubts: Sequence[str] = field(default_factory=tuple)

    @property
    def name(self) -> str:
        return self.failed.check.name
