"""Finds the tests that a change's edits to tests concern, so that only those need be run."""

import posixpath
from collections.abc import Sequence

from resolverd.fixes.change import Change, FileChange
from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.fixes.guard.tests import only_adds_tests
from resolverd.fixes.syntax.definitions import functions_in, tests_in

# Every test file has these in its path or its text.
_TELLS_NOTHING = {"", "test", "tests", "__tests__", "src", "conftest", "__init__", "index", "mod"}


def concerned_by(files: Sequence[FileChange], tests: TestResults, change: Change) -> list[TestResult]:
    """Returns those of the tests that the edits could affect. An edit that only adds tests affects no other."""
    ran = [each for each in tests.values() if each.status is not Status.SKIPPED]
    found: dict[str, TestResult] = {}
    for file in files:
        if not only_adds_tests(file):
            found |= {each.id: each for each in held_by(file, ran) or _users_of(file, ran, change) or ran}
    return list(found.values())


def held_by(file: FileChange, tests: Sequence[TestResult]) -> list[TestResult]:
    if in_file := [each for each in tests if each.file == file.path and not file.path.endswith(".rs")]:
        return in_file
    # Some runners name no file, and cargo names only the crate's root.
    names = {each.name for text in (file.old, file.new) for each in tests_in(file.path, text or "")}
    return [each for each in tests if each.name in names]


def _users_of(file: FileChange, tests: Sequence[TestResult], change: Change) -> list[TestResult]:
    """Returns the tests whose files mention a helper or a fixture: by an edited function, its name or a folder."""
    old, new = ({each.name: each.text for each in functions_in(file.path, text or "")} for text in (file.old, file.new))
    edited = {name for name in old if old[name] != new.get(name)}
    *folders, name = file.path.split("/")
    for words in (edited, {name.partition(".")[0]}, *({folder} for folder in reversed(folders))):
        users = set(change.trees.files_with(change.tree, words - _TELLS_NOTHING))
        if found := [each for each in tests if each.file in users]:
            return found
    folder = posixpath.dirname(file.path)
    return [each for each in tests if each.file.startswith(f"{folder}/")]
