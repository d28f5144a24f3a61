"""Finds a failure on the old code that is the reported one, is gone on the new code, and is so every time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from resolverd.fixes.change import name_some
from resolverd.fixes.checks.results import failure_id
from resolverd.fixes.checks.run import CheckResult, Focus
from resolverd.fixes.checks.test_result import Status, TestResult
from resolverd.fixes.proof.concerned import concerned_by
from resolverd.fixes.proof.matching import is_related, shows_the_fault, speaks_of_a_check, wants_a_new_name
from resolverd.fixes.proof.repeat import Expected, fail_in, is_steady
from resolverd.fixes.proof.tie import Tie, has_error, shows_the_error, tie_between
from resolverd.fixes.proof.tie_facts import facts_for
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.proof.verdict import Rejected
from resolverd.reports.outcome import Proof

_MOST_TESTS = 25
_UNCONVINCING = "on the old code its test fails, but by neither an assertion nor the reported error"
_UNTIED = {
    Tie.WEAK: "little ties its proof to this report, so it may fix another bug",
    Tie.NONE: "its test is about something else: it shows neither the reported error nor what the report names",
}


def tests_to_repeat(trial: Trial) -> Focus:
    """Returns the tests that may turn out to prove the change: its own, and those that it mends."""
    found = {}
    for name, after in trial.after.items():
        mended = [each for each in trial.before[name].failed_tests if after.passes([each])]
        if tests := [*(_its_tests(trial, name) or ()), *mended]:
            found[name] = tests
    return found


def by_existing_checks(trial: Trial) -> Iterator[Evidence]:
    """Yields evidence for each check that showed the reported error before the change."""
    baseline = trial.baseline
    for name, after in trial.after.items():
        if not baseline.is_fixed_in(after):
            continue
        before, reported = trial.before[name], {each.test for each in baseline.reported_in(name)}
        mended = [each for each in before.failed_tests if after.passes([each])]
        is_own = before.check.kind.must_pass
        tests = [each for each in mended if is_own or each.id in reported or not reported]
        evidence = Evidence(proof=Proof.REPRODUCED, failed=before, tests=tests[:_MOST_TESTS])
        tie = Tie.FIRM if is_own or (reported and baseline.is_certain) else _tie_of_existing(trial, evidence)
        if tie is not Tie.NONE and _is_steady(trial, trial.change.snapshot, evidence, baseline.is_back_in):
            yield replace(evidence, doubts=[_UNTIED[tie]] if tie in _UNTIED else [])


def _tie_of_existing(trial: Trial, evidence: Evidence) -> Tie:
    """Judges a failure that only resembles the report. A shared file is not enough, since one may have many faults."""
    report, reported = trial.report, trial.baseline.reported_in(evidence.name)
    if not evidence.tests and is_related(report, evidence.failed.run.output, by_file=False):
        return Tie.FIRM
    if not evidence.tests and speaks_of_a_check(report):
        return Tie.FIRM
    if reported and not any(each.test for each in reported):
        return Tie.NONE if has_error(report) else Tie.WEAK
    return tie_between(report, facts_for(trial, evidence), by_file=False)


def by_new_tests(trial: Trial) -> Evidence | Rejected:
    """Runs the change's tests on the old code."""
    parts = trial.parts
    if not parts.code and not parts.config:
        return Rejected("it changes nothing but tests")
    wanted = {name: tests for name in trial.after if (tests := _its_tests(trial, name)) is not None}
    if not parts.tests:
        # The examples in Rust's documentation are tests too.
        wanted = {name: tests for name, tests in wanted.items() if tests and parts.functions}
        found = _on_old_code(trial, parts.without(parts.functions), wanted) if wanted else None
        return found if isinstance(found, Evidence) else Rejected("it adds no regression test")
    found = _on_old_code(trial, parts.tests_on_old_code(), wanted)
    # One new name, such as an error's, keeps a whole file of tests from loading. So only the functions are put back.
    if isinstance(found, Rejected) and found.why == _UNCONVINCING and parts.functions:
        second = _on_old_code(trial, parts.without(parts.functions), wanted)
        return second if isinstance(second, Evidence) else found
    return found


def _on_old_code(trial: Trial, tree: str, wanted: Focus) -> Evidence | Rejected:
    old_code = trial.runner.run_at(tree, "new tests on the old code", wanted) if wanted else {}
    paths = name_some(file.path for file in trial.parts.tests)
    verdict = Rejected(f"no check fails when its tests ({paths}) are run on the old code")
    for result in (old_code[name] for name in wanted):
        if (found := _evidence_in(trial, result)) is None:
            continue
        why = found if isinstance(found, str) else "on the old code its test fails only some of the time"
        if isinstance(found, Evidence) and _is_steady(trial, tree, found, lambda again: _shows_it(trial, again)):
            return found
        verdict = Rejected(why, result.run.digest)
    return verdict


def _its_tests(trial: Trial, name: str) -> Sequence[TestResult] | None:
    """Returns the check's tests that the change adds or edits, an empty list for all of it, or None if it has none."""
    before, after = trial.before[name], trial.after[name]
    if not after.tests:
        # Where a suite is known, a linter or a build is not where the new tests run.
        return None if trial.runner.suites and after.check.only_reads_source else []
    new = [each for each in after.tests.values() if each.id not in (before.tests or {})]
    # New data may be read by an old test.
    edits = [file for file in trial.parts.tests if file.old is not None or not new]
    tests = {each.id: each for each in (*new, *concerned_by(edits, after.tests, trial.change))}
    return [each for each in tests.values() if each.status is Status.PASSED] or None


def _evidence_in(trial: Trial, old_code: CheckResult) -> Evidence | str | None:
    """Returns the evidence, or why the failures of new tests in this run are none. None if no new test failed."""
    name, tests = old_code.check.name, list[TestResult]()
    if old_code.tests is not None and trial.after[name].tests:
        before, after = trial.before[name], trial.after[name]
        failed = [each for each in old_code.failed_tests if after.passes([each])]
        if not (failed := [each for each in failed if before.status_of(each) is not Status.FAILED]):
            return None
        tests = [each for each in failed if shows_the_error(trial.report, each.error, each.trace)] or [
            each for each in failed if not each.is_load_error and not wants_a_new_name(each.error, trial.parts.code)
        ]
        if not tests:
            return _UNCONVINCING
    elif _new_test_output(trial, old_code) is None:
        return None
    elif not _shows_it(trial, old_code):
        return _UNCONVINCING
    evidence = Evidence(proof=Proof.REGRESSION_TEST, failed=old_code, tests=tests[:_MOST_TESTS])
    if (tie := tie_between(trial.report, facts_for(trial, evidence))) is Tie.NONE:
        return _UNTIED[tie]
    return replace(evidence, doubts=[_UNTIED[tie]] if tie in _UNTIED else [])


def _is_steady(trial: Trial, old_tree: str, evidence: Evidence, shows_it: Expected) -> bool:
    """Repeats it on both sides. `shows_it` judges a run on the old code where the tests cannot be told apart."""
    runner, name, tests = trial.runner, evidence.name, evidence.tests
    if not is_steady(runner, old_tree, name, tests, fail_in(tests) if tests else shows_it):
        return False
    if tests:
        return is_steady(runner, trial.change.tree, name, tests, lambda result: result.passes(tests))
    # A linter or a compiler says the same every time.
    if any(not each.test for each in trial.baseline.reported_in(name)):
        return True
    return is_steady(runner, trial.change.tree, name, (), lambda result: not trial.baseline.objection_to(result))


def _shows_it(trial: Trial, old_code: CheckResult) -> bool:
    pair = _new_test_output(trial, old_code)
    return pair is not None and shows_the_fault(trial.report, *pair)


def _new_test_output(trial: Trial, old_code: CheckResult) -> tuple[str, str | None] | None:
    """Returns the last two arguments of `shows_the_fault`, or None if no new test failed on the old code."""
    before, after = trial.before[old_code.check.name], trial.after[old_code.check.name]
    if old_code.run.code in (0, None):
        return None
    if after.passed:
        return old_code.run.output, "" if before.passed else before.run.output
    if not (before.summary.is_itemised and after.summary.is_itemised):
        return None
    known = {*before.summary.failures, *after.summary.failures}
    new = [each for each in old_code.failures if each.test and failure_id(each, old_code.run) not in known]
    said = "\n".join(f"{each.code}: {each.message}" if each.code else each.message for each in new)
    return (said, None) if new else None
