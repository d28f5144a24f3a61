"""The checks as they stood before a change, against which every later run is judged."""

from collections import Counter
from dataclasses import dataclass

from resolverd.fixes.checks.results import identity, setback
from resolverd.fixes.checks.run import CheckResult, Results
from resolverd.fixes.proof.matching import find_reported, is_related, shares_message
from resolverd.reports.report import Report
from resolverd.triage.model import Diagnostic
from resolverd.triage.summary import describe


@dataclass(frozen=True, slots=True)
class Objection:
    why: str
    result: CheckResult


class Baseline:
    def __init__(self, report: Report, before: Results, tests_may_go: bool) -> None:
        self.before, self._report, self._tests_may_go = before, report, tests_may_go
        failures = {name: result.run.parsed.errors for name, result in before.items() if result.summary.failures}
        found = find_reported(report, [each for errors in failures.values() for each in errors])
        chosen, self._is_certain = set(map(id, found.failures)), found.is_certain
        self._reported = {name: [each for each in errors if id(each) in chosen] for name, errors in failures.items()}

    def objection_to(self, after: Results) -> Objection | None:
        for name, result in after.items():
            if self.before[name].passed and not result.passed:
                return Objection(f"it breaks a check that passed before: {result}", result)
            if worse := self.setback_in(result):
                return Objection(f"{result}, and {worse}", result)
            if self._is_certain and (left := self._left_in(result)):
                return Objection(f"{result}, as it did before, with the reported {describe(left)}", result)
            is_whole = not (self.before[name].summary.is_itemised and result.summary.is_itemised)
            if not result.passed and (
                result.check.kind.must_pass or (is_whole and shares_message(self._report, result.run.output))
            ):
                return Objection(f"{result}, as it did before", result)
        return None

    def setback_in(self, result: CheckResult) -> str | None:
        return setback(self.before[result.check.name].summary, result.summary, tests_may_go=self._tests_may_go)

    def is_mended_in(self, result: CheckResult) -> bool:
        """Whether this check showed the reported fault, and no longer does."""
        before = self.before[result.check.name]
        if result.passed:
            return not before.passed and (before.check.kind.must_pass or is_related(self._report, before.run.output))
        is_comparable = before.summary.is_itemised and result.summary.is_itemised and not before.check.kind.must_pass
        return is_comparable and bool(self._reported.get(result.check.name)) and not self._left_in(result)

    def is_back_in(self, result: CheckResult) -> bool:
        """For a check that the change mended: whether it shows the same fault again, rather than only others."""
        before = self.before[result.check.name].summary
        if result.passed:
            return False
        if not (before.failures and result.summary.failures):
            return True
        if self._reported.get(result.check.name):
            return self._left_in(result) is not None
        return not before.failures.keys().isdisjoint(result.summary.failures)

    def _left_in(self, result: CheckResult) -> Diagnostic | None:
        """A reported failure that is still there. Identical ones are told apart by their number and their line."""
        before, reported = self.before[result.check.name], self._reported.get(result.check.name, [])
        wanted = Counter(identity(each, before.run) for each in reported)
        lines = {(identity(each, before.run), each.line) for each in reported}
        for each in result.run.parsed.errors if wanted and not result.passed else ():
            key = identity(each, result.run)
            allowed = before.summary.failures.get(key, 0) - wanted[key]
            if key in wanted and (result.summary.failures.get(key, 1) > allowed or (key, each.line) in lines):
                return each
        return None
