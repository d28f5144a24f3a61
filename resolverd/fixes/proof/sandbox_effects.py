"""Keeps a failure that the sandbox causes from being taken for the reported one, or blamed on a fix."""

from collections.abc import Callable, Sequence

from resolverd.fixes.change import name_some
from resolverd.fixes.checks.only_inside import REMEDY, Comparison, skipped_in
from resolverd.fixes.checks.run import CheckResult, Results
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.matching import is_related
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.fixes.sandbox.signs import may_be_refused, sounds_refused
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Report


class SandboxEffects:
    """A run outside is unconfined and takes time, so one is made only for a failure that needs explaining."""

    def __init__(
        self, report: Report, before: Results, compare: Callable[[Sequence[CheckResult]], Sequence[Comparison]]
    ) -> None:
        self._report, self._before, self._compare = report, before, compare
        # The reported error was seen outside, but the sandbox may well cause one like it.
        is_alike = sounds_refused(report.message)
        refused = (each for each in before.values() if may_be_refused(each.run))
        self._suspects = [each for each in refused if is_alike or not self._is_reported(each)]
        self._found = list(compare(self._suspects))

    def obstacle(self) -> Rejected | None:
        """Says why no fixer should be paid, if the sandbox stands in the way of any proof."""
        proving = {name for name, each in self._before.items() if not each.check.only_reads_source}
        is_hopeless = proving <= {each.inside.check.name for each in self._found if each.is_whole}
        for each in self._found:
            if each.differs and (is_hopeless or each.inside.check.kind.must_pass or self._would_pass_for_it(each)):
                why = str(each)
            elif self._shows_it(each.outside) and not self._shows_it(each.inside):
                why = f"{each.inside.check} shows the reported error outside the sandbox, and fails otherwise inside it"
            else:
                continue
            return Rejected(f"no fixer was started, since {why}; {REMEDY}", each.inside.run.digest, Reason.UNAVAILABLE)
        return None

    def caveat(self, verdict: Proven | Rejected | None) -> str:
        """Returns what the notes should say of the checks and tests that could not judge the change."""
        wanted = [each for each in self._before.values() if each not in self._suspects and self._is_open(each, verdict)]
        found = [*self._found, *self._compare(wanted)]
        said = [str(each) for each in found if each.differs]
        if isinstance(verdict, Proven) and (skipped := [test for each in found for test in each.skipped]):
            names = name_some(skipped, 5)
            said.append(f"These tests skip themselves only in the sandbox, so they never ran on the fix: {names}")
        return f"{'. '.join(said)}; {REMEDY}." if said else ""

    def _is_open(self, result: CheckResult, verdict: Proven | Rejected | None) -> bool:
        """Whether the sandbox may have kept it from judging the change."""
        if not isinstance(verdict, Proven):
            return verdict is not None and not result.passed and not self._is_reported(result)
        still_fails = str(result.check.command) in verdict.still_failing and not self._is_reported(result)
        return still_fails or bool(skipped_in(result))

    def _shows_it(self, result: CheckResult) -> bool:
        return not result.passed and is_related(self._report, result.run.output, by_file=False)

    def _would_pass_for_it(self, found: Comparison) -> bool:
        """Whether a change that only got round the sandbox would seem to mend the reported error."""
        if not found.tests:
            return self._shows_it(found.inside)
        return bool(reported := self._reported_tests(found.inside)) and reported <= set(found.tests)

    def _is_reported(self, result: CheckResult) -> bool:
        if not result.failed_tests:
            return self._shows_it(result)
        return {each.id for each in result.failed_tests} <= self._reported_tests(result)

    def _reported_tests(self, result: CheckResult) -> set[str | None]:
        return {each.test for each in Baseline(self._report, self._before, False).reported_in(result.check.name)}
