"""Holds a change to the tests as they were: each must still run, and one that had to be corrected is a doubt."""

from collections import Counter
from collections.abc import Sequence

from resolverd.fixes.change import name_some
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.guard.tests import weakened_tests
from resolverd.fixes.proof.concerned import concerned_by, held_by
from resolverd.fixes.proof.matching import is_assertion
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.proof.verdict import Rejected
from resolverd.fixes.syntax.definitions import tests_in
from resolverd.reports.outcome import Reason

_STAGE = "with the tests as they were"


def lost_tests(trial: Trial) -> Rejected | list[str]:
    """Refuses a change with which a test no longer runs. Returns doubts about tests that others have replaced."""
    doubts = []
    for name, after in trial.after.items():
        if not trial.before[name].tests or after.tests is None:
            continue
        gone, replaced = _lost_in(trial, trial.before[name].tests or {}, after.tests)
        if gone:
            return Rejected(f"{after}, and no longer runs a test that it ran before: {_named(gone)}", after.run.digest)
        if replaced:
            doubts.append(f"it replaces a test case that ran before: {_named(replaced)}")
    return doubts


def _lost_in(trial: Trial, before: TestResults, after: TestResults) -> tuple[list[TestResult], list[TestResult]]:
    """Returns the tests that are gone, and those that an edit to the tests has put others in place of."""
    ran = [each for each in before.values() if each.status is not Status.SKIPPED and not each.is_load_error]
    free = [file for file in trial.parts.tests if is_unprotected(file.path, trial.runner.settings)]
    may_go = {each.id for file in free for each in held_by(file, ran)}
    ran = [each for each in ran if each.id not in may_go]
    if skipped := [each for each in ran if each.id in after and after[each.id].status is Status.SKIPPED]:
        return skipped, []
    if not (lost := [each for each in ran if each.id not in after]):
        return [], []
    new = [each for each in after.values() if each.id not in before and each.status is Status.PASSED]
    fewer = Counter(each.name for each in lost) - Counter(each.name for each in new)
    edited = {each.id for each in concerned_by(trial.parts.tests, before, trial.change)}
    remaining, kept = {each.name for each in after.values()}, {each.name for each in ran if each.id in after}
    defined = _defined_at(trial, trial.change.tree, lost)
    gone = [
        each
        for each in lost
        if each.name in fewer
        and (each.id not in edited or fewer.total() > len(new) or each.name in defined - remaining)
    ]
    # The guard refuses a change that deletes a test's definition, so one that had its own has been renamed.
    renamed = _defined_at(trial, trial.change.snapshot, lost) - remaining
    # All of a table's ids change when it gains a column, or when its parameters are drawn at random.
    cases = [each for each in lost if each.name in fewer or each.name in kept]
    return gone, [each for each in cases if each.id in edited and each.name not in renamed]


def _defined_at(trial: Trial, tree: str, tests: Sequence[TestResult]) -> set[str]:
    """Returns the names of the tests that are defined in those tests' files, or in the change's."""
    paths = {*(each.file for each in tests if each.file), *(file.path for file in trial.parts.tests)}
    return {each.name for path in paths for each in tests_in(path, trial.change.text_at(tree, path))}


def with_old_tests(trial: Trial, fixed: Sequence[Evidence]) -> Rejected | list[str]:
    """Runs the old tests on the new code, since the new ones could ask for less, or patch the code under the old."""
    parts, doubts = trial.parts, []
    if not parts.guarded_tests and not parts.config:
        return []
    wanted = {name: tests for name in trial.after if (tests := _to_run(trial, name, fixed)) is not None}
    results = trial.runner.run_at(parts.without_its_tests(), _STAGE, wanted) if wanted else {}
    for name, tests in wanted.items():
        result, evidence = results[name], next((each for each in fixed if each.name == name), None)
        if evidence and not (result.passes(evidence.tests) if evidence.tests else trial.baseline.is_fixed_in(result)):
            # A test that is itself broken, as by a wrong import, can only be mended in the tests.
            if not evidence.tests or any(is_assertion(each.error) for each in evidence.tests):
                why = "the change was refused: it passes only by its edits to the tests or their config"
                return Rejected(f"{why}. With those as they were, {result}", result.run.digest)
            doubts.append(f"the failure goes only with its edits to tests or their config: {_named(evidence.tests)}")
        if broken := _broken(trial, result, tests):
            if not any(file.old is not None for file in parts.guarded_tests) and not parts.config:
                return Rejected(f"with the tests as they were, {result}", result.run.digest)
            doubts.append(f"it corrects a test that passed before, and that fails on the new code: {broken}")
    return doubts


def with_old_config(trial: Trial, fixed: Sequence[Evidence]) -> Rejected | None:
    """Refuses a change whose edit to a check's config is all that quiets a linter or a compiler."""
    names = [each.name for each in fixed if _is_about_source(trial, each.name)] if trial.parts.config else []
    tree, stage = trial.parts.without_its_config() if names else "", "with its config as it was"
    results = trial.runner.run_at(tree, stage, dict.fromkeys(names, ())) if names else {}
    for result in (results[name] for name in names if trial.baseline.is_back_in(results[name])):
        why = f"it only asks less of the check: without its edit to {name_some(f.path for f in trial.parts.config)}"
        return Rejected(f"{why}, {result}", result.run.digest, Reason.UNPROVEN)
    return None


def _to_run(trial: Trial, name: str, fixed: Sequence[Evidence]) -> Sequence[TestResult] | None:
    """Returns the check's tests that are concerned, an empty list for all of it, or None if it need not run."""
    before, evidence = trial.before[name], next((each for each in fixed if each.name == name), None)
    if _is_about_source(trial, name) or (not evidence and not before.passed and not before.summary.failures):
        return None
    if not before.tests:
        return None if not evidence and before.check.only_reads_source else []
    # An edit that is in doubt could reach any test.
    if trial.parts.config or any(map(weakened_tests, trial.parts.guarded_tests)) or (evidence and not evidence.tests):
        return []
    edited = concerned_by(trial.parts.guarded_tests, before.tests, trial.change)
    return [*edited, *(evidence.tests if evidence else ())] or None


def _is_about_source(trial: Trial, name: str) -> bool:
    """Whether the reported failure is a linter's or a compiler's, which may well be in a test file."""
    reported = trial.baseline.reported_in(name)
    return bool(reported) and not any(each.test for each in reported)


def _broken(trial: Trial, result: CheckResult, tests: Sequence[TestResult]) -> str:
    """Names what passed before and does not in this result."""
    before = trial.before[result.check.name]
    if not before.tests or result.tests is None:
        return str(result) if trial.baseline.how_worse(result) else ""
    passed = (each for each in tests or before.tests.values() if each.status is Status.PASSED)
    # A test whose id is drawn at random is absent from every other run.
    absent = (Status.FAILED, None) if any(each.is_load_error for each in result.failed_tests) else (Status.FAILED,)
    return _named([each for each in passed if result.status_of(each) in absent])


def _named(tests: Sequence[TestResult]) -> str:
    return name_some(dict.fromkeys(each.id for each in tests), 3)
