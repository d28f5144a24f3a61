"""Finds the source of the tests that prove a change."""

from resolverd.fixes.change import is_test_file
from resolverd.fixes.cheating.signs import ProvingTest
from resolverd.fixes.checks.test_result import TestResult
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.syntax.definitions import tests_in
from resolverd.reports.outcome import Proof

_MOST_FILES = 10


def proving_tests(trial: Trial, evidence: Evidence) -> list[ProvingTest]:
    change = trial.change
    if evidence.tests:
        places = {(path, each.name) for each in evidence.tests if (path := _file_of(trial, each))}
    elif evidence.proof is Proof.REGRESSION_TEST:
        places = {
            (file.path, each.name)
            for file in trial.parts.tests
            for each in tests_in(file.path, file.new or "")
            if each.text not in (file.old or "")
        }
    else:
        return []
    texts = {path: [change.text_at(tree, path) for tree in (change.snapshot, change.tree)] for path, _ in places}
    return [
        ProvingTest(path, name, texts[path][1], all(each.name != name for each in tests_in(path, texts[path][0])))
        for path, name in sorted(places)
    ]


def source_of(test: ProvingTest) -> str:
    return "\n".join(each.text for each in tests_in(test.path, test.file_text) if each.name == test.name)


def _file_of(trial: Trial, test: TestResult) -> str:
    """Some runners name no file, and cargo may name only the crate's root. Then the definition is looked for."""
    change = trial.change
    if test.file and not test.file.endswith(".rs"):
        return test.file
    paths = sorted(change.trees.files_with(change.tree, [test.name]), key=lambda path: not is_test_file(path))
    for path in paths[:_MOST_FILES]:
        if any(each.name == test.name for each in tests_in(path, change.text_at(change.tree, path))):
            return path
    return test.file
