"""Decides whether a change fixes the reported error. Only what the checks are seen to do counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from resolverd.fixes.change import Change, is_test_file, is_test_module, name_some
from resolverd.fixes.checks.results import CheckSummary, failure_id
from resolverd.fixes.checks.run import CheckResult, CheckRunner, Results
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.matching import is_related, shows_the_fault
from resolverd.fixes.proof.repeat import fails_again, run_forgiving
from resolverd.fixes.proof.suppressions import without_new_suppressions
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.report import Report
from resolverd.triage.summary import describe

_FLAKY = "since a failure of it did not come again on the same code"


@dataclass(frozen=True, slots=True)
class Proven:
    proof: Proof
    # By name. They are run again after landing.
    proving_checks: tuple[str, ...]
    # For the notes.
    how: str
    # By command: the checks that fail with the change only as they did without it.
    still_failing: Mapping[str, CheckSummary] = field(default_factory=dict)
    # By name: how many tests each check ran before the change, if it says.
    tests_before: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Rejected:
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED
    # The checks are missing or do not start, so another round could not end differently.
    hopeless: bool = False


def prove(
    runner: CheckRunner, report: Report, change: Change, before: Results, *, require_regression_test: bool
) -> Proven | Rejected:
    verdict = _prove(runner, report, change, before, require_regression_test)
    flaky = ", ".join(str(result.check) for name, result in before.items() if name in runner.flaky)
    if isinstance(verdict, Rejected):
        return replace(verdict, why=f"{verdict.why}; {flaky} is flaky, {_FLAKY}") if flaky else verdict
    tests = {name: result.summary.tests for name, result in before.items() if result.summary.tests}
    return replace(verdict, how=verdict.how + (f" {flaky} is flaky, {_FLAKY}." if flaky else ""), tests_before=tests)


def _prove(
    runner: CheckRunner, report: Report, change: Change, before: Results, require_regression_test: bool
) -> Proven | Rejected:
    tests_may_go = any(is_test_file(path) and is_unprotected(path, runner.settings) for path in change.differences)
    baseline = Baseline(report, before, tests_may_go)
    after = run_forgiving(runner, change.tree, "after the change", baseline)
    for result in after.values():
        if objection := baseline.objection_to(result):
            return Rejected(objection, result.run.digest)
    fixed = [
        name
        for name, result in after.items()
        if baseline.is_fixed_in(result) and fails_again(runner, change.snapshot, name, baseline.is_back_in)
    ]
    if rejected := _run_without_tests(runner, change, baseline, fixed):
        return rejected
    if rejected := _run_unsuppressed(runner, change, baseline, fixed):
        return rejected
    if fixed and not require_regression_test:
        how = " ".join(_what_changed(after[name]) for name in fixed)
        return _proven(Proof.REPRODUCED, fixed, how, after)
    by_test = _prove_by_new_tests(runner, report, change, before, after)
    if isinstance(by_test, Proven):
        return _proven(by_test.proof, [*by_test.proving_checks, *fixed], by_test.how, after)
    failing = [result for result in after.values() if not result.passed]
    if not fixed and (related := [each for each in failing if is_related(report, each.run.output)]):
        return Rejected(f"{related[0]}, as it did before", related[0].run.digest)
    if after and not runner.settings.require_proof and not require_regression_test and not failing:
        shown = "reliably showed" if runner.flaky else "showed"
        return Proven(Proof.CHECKED, tuple(after), f"The checks pass, but nothing {shown} the fault before.")
    if not after:
        why = "the repo has no checks to prove it by; set `checks` in the config"
        return Rejected(why, reason=Reason.UNPROVEN, hopeless=True)
    if len(failing) == len(after) and not any(each.summary.is_itemised for each in failing):
        same = all(each.run.output == before[name].run.output for name, each in after.items())
        why = f"no check passes, with or without it, so none can prove it: {failing[0]}"
        hopeless = same and failing[0].run.output.count("\n") < 5
        return Rejected(why, failing[0].run.digest, Reason.UNPROVEN, hopeless)
    unseen = f"no check showed the reported error {'every time ' if runner.flaky else ''}before it"
    lacking = "this repo requires a regression test" if fixed else unseen
    why = f"{lacking}, and {by_test.why}{''.join(f'; {each}' for each in failing)}"
    return Rejected(why, by_test.output or (failing[0].run.digest if failing else ""), Reason.UNPROVEN)


def _what_changed(result: CheckResult) -> str:
    if result.passed:
        return f"{result.check} failed before and passes after."
    return f"The reported failure is gone from {result.check}, and no new one has appeared."


def _proven(proof: Proof, proving_checks: list[str], how: str, after: Results) -> Proven:
    failing = [result for result in after.values() if not result.passed]
    for result in failing:
        errors = result.run.parsed.errors if result.summary.failures else []
        which = f": {'; '.join(map(describe, errors[:5]))}" if errors else ""
        more = f"; and {len(errors) - 5} more" if len(errors) > 5 else ""
        how += f" Failing before and after: {result.check}{which.rstrip('.')}{more}."
    known = {str(result.check.command): result.summary for result in failing}
    return Proven(proof, tuple(dict.fromkeys(proving_checks)), how, known)


def _run_without_tests(runner: CheckRunner, change: Change, baseline: Baseline, fixed: list[str]) -> Rejected | None:
    """Reruns the checks without the change's tests, which could patch the code under the old ones, or end the run."""
    tests = [
        path
        for path, (old, _) in change.differences.items()
        if (is_test_module(path) or (is_test_file(path) and (old or path.endswith("__init__.py"))))
        and not is_unprotected(path, runner.settings)
    ]
    if not tests or not (fixed or any(each.passed or each.summary.failures for each in baseline.before.values())):
        return None
    tree = change.only(change.differences.keys() - tests)
    alone = run_forgiving(runner, tree, "with the tests as they were", baseline)
    for name, result in alone.items():
        if baseline.how_worse(result) or (name in fixed and not baseline.is_fixed_in(result)):
            return Rejected(f"with the tests as they were, {result}", result.run.digest)
    return None


def _run_unsuppressed(runner: CheckRunner, change: Change, baseline: Baseline, fixed: list[str]) -> Rejected | None:
    """Reruns the checks without the suppression comments that the change adds, in case they are all that it does."""
    if not fixed or not (tree := without_new_suppressions(change, runner.settings)):
        return None
    bare = runner.run_at(tree, "without the waivers that it adds")
    for result in (bare[name] for name in fixed):
        if baseline.is_back_in(result):
            why = f"it only silences the error: without the waiver comments that it adds, {result}"
            return Rejected(why, result.run.digest, Reason.UNPROVEN)
    return None


def _prove_by_new_tests(
    runner: CheckRunner, report: Report, change: Change, before: Results, after: Results
) -> Proven | Rejected:
    tests = [path for path in change.differences if is_test_file(path)]
    if not tests:
        return Rejected("it adds no regression test")
    if len(tests) == len(change.differences):
        return Rejected("it changes nothing but tests")
    tree = change.only(tests)
    old_code = runner.run_at(tree, "new tests on the old code")
    caught = [name for name in after if _new_test_output(old_code[name], before[name], after[name])]
    if not caught:
        return Rejected(f"no check fails when its tests ({name_some(tests)}) are run on the old code")

    def shows_it(result: CheckResult) -> bool:
        pair = _new_test_output(result, before[result.check.name], after[result.check.name])
        return pair is not None and shows_the_fault(report, *pair)

    why = "on the old code its test fails, but by neither an assertion nor the reported error"
    for name in (name for name in caught if shows_it(old_code[name])):
        if fails_again(runner, tree, name, shows_it):
            how = f"Its regression test ({name_some(tests)}) fails on the old code and passes on the new"
            return Proven(Proof.REGRESSION_TEST, (name,), f"{how}, under {after[name].check}.")
        why = "on the old code its test fails only some of the time"
    return Rejected(why, old_code[caught[-1]].run.digest)


def _new_test_output(old_code: CheckResult, before: CheckResult, after: CheckResult) -> tuple[str, str | None] | None:
    """Returns the last two arguments of `shows_the_fault`, or None if no new test failed on the old code."""
    if old_code.run.code in (0, None):
        return None
    if after.passed:
        return old_code.run.output, "" if before.passed else before.run.output
    if not (before.summary.is_itemised and after.summary.is_itemised):
        return None
    known = {*before.summary.failures, *after.summary.failures}
    new = [each for each in old_code.run.parsed.errors if each.test and failure_id(each, old_code.run) not in known]
    said = "\n".join(f"{each.code}: {each.message}" if each.code else each.message for each in new)
    return (said, None) if new else None
