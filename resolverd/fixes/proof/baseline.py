"""Compares later runs of the checks with their results before the change."""

from collections import Counter

from resolverd.fixes.checks.results import failure_id, how_worse
from resolverd.fixes.checks.run import CheckResult, Results
from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.fixes.proof.matching import find_reported, is_related, shares_message
from resolverd.fixes.proof.seen_failure import SeenFailure
from resolverd.reports.report import Report
from resolverd.triage.model import Diagnostic
from resolverd.triage.summary import describe


class Baseline:
    """The checks' results before the change, and which of their failures the report is about."""

    def __init__(self, report: Report, before: Results, tests_may_go: bool) -> None:
        self.before, self._report, self._tests_may_go = before, report, tests_may_go
        failures = {name: result.failures for name, result in before.items() if result.summary.failures}
        found = find_reported(report, [each for errors in failures.values() for each in errors])
        chosen, self.is_certain = set(map(id, found.failures)), found.is_certain
        self._reported = {name: [each for each in errors if id(each) in chosen] for name, errors in failures.items()}

    def reported_in(self, name: str) -> list[Diagnostic]:
        return self._reported.get(name, [])

    def seen_failures(self) -> list[SeenFailure]:
        """Returns the checks that show the reported error."""
        return [
            SeenFailure(
                command=str(result.check.command),
                summary=result.summary,
                reported=[failure_id(each, result.run) for each in self._reported.get(name, ())],
            )
            for name, result in self.before.items()
            if not result.passed and (self._reported.get(name) or is_related(self._report, result.run.output))
        ]

    def objection_to(self, result: CheckResult) -> str | None:
        """Returns why this result rules the change out, if it does."""
        if worse := self.how_worse(result):
            is_broken = self.before[result.check.name].passed and not result.passed
            which = f" ({describe(result.failures[0])})" if result.failures else ""
            return f"it breaks a check that passed before: {result}{which}" if is_broken else f"{result}, and {worse}"
        if self.is_certain and result.summary.failures and (left := self._reported_failure_in(result)):
            return f"{result}, as it did before, with the reported {describe(left)}"
        if result.passed:
            return None
        if result.check.kind.must_pass or (
            not self._is_comparable(result) and shares_message(self._report, result.run.output)
        ):
            return f"{result}, as it did before"
        return None

    def how_worse(self, result: CheckResult) -> str | None:
        before = self.before[result.check.name]
        if before.tests is None or result.tests is None:
            return how_worse(
                before.summary_like(result.summary),
                result.summary_like(before.summary),
                tests_may_go=self._tests_may_go,
            )
        # Tests that did not run are judged one by one, in old_tests.py.
        new = (case for each in result.failed_tests for case in _new_failures(before.tests or {}, each))
        worse = how_worse(before.summary, result.summary, tests_may_go=True)
        return worse or next((f"has a failure that it did not have before: {each}" for each in new), None)

    def is_fixed_in(self, result: CheckResult) -> bool:
        """Whether this check showed the reported error, and no longer does."""
        before, must_pass = self.before[result.check.name], result.check.kind.must_pass
        if result.passed:
            return not before.passed and (must_pass or is_related(self._report, before.run.output))
        had_it = bool(self._reported.get(result.check.name))
        return had_it and not must_pass and self._is_comparable(result) and not self._reported_failure_in(result)

    def is_back_in(self, result: CheckResult) -> bool:
        """Whether a check that the change fixed shows the same error again, rather than only others."""
        before = self.before[result.check.name].summary
        if result.passed:
            return False
        if not (before.failures and result.summary.failures):
            return True
        if self._reported.get(result.check.name):
            return self._reported_failure_in(result) is not None
        return not before.failures.keys().isdisjoint(result.summary.failures)

    def _is_comparable(self, result: CheckResult) -> bool:
        return self.before[result.check.name].summary.is_itemised and result.summary.is_itemised

    def _reported_failure_in(self, failed: CheckResult) -> Diagnostic | None:
        """Returns a reported failure that is still there. Identical ones are told apart by their count and line."""
        before, reported = self.before[failed.check.name], self._reported.get(failed.check.name, [])
        wanted = Counter(failure_id(each, before.run) for each in reported)
        lines = {(failure_id(each, before.run), each.line) for each in reported}
        for each in failed.failures if wanted else ():
            key = failure_id(each, failed.run)
            allowed = before.summary.failures.get(key, 0) - wanted[key]
            if key in wanted and (failed.summary.failures.get(key, 1) > allowed or (key, each.line) in lines):
                return each
        return None


def _new_failures(before: TestResults, failed: TestResult) -> list[str]:
    """Names the test if it did not fail before, or else those of its subtests that did not."""
    if (was := before.get(failed.id)) is None or was.status is not Status.FAILED:
        return [failed.id]
    return [f"{failed.id} {case}" for case in failed.failed_cases if was.failed_cases and case not in was.failed_cases]
