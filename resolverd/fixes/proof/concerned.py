"""Finds the tests that a change's edits to tests concern, so that only those need be run."""

import posixpath
from collections.abc import Sequence

from resolverd.fixes.change import Change, FileChange
from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.fixes.guard.tests import only_adds_tests
from resolverd.fixes.syntax.definitions import Definition, functions_in, tests_in

# Every test file has these in its path or its text.
_TELLS_NOTHING = {"", "test", "tests", "__tests__", "src", "conftest", "__init__", "index", "mod"}


def concerned_by(files: Sequence[FileChange], tests: TestResults, change: Change) -> list[TestResult]:
    """Returns those of the tests that the edits could affect. An edit that only adds tests affects no other."""
    ran = [each for each in tests.values() if each.status is not Status.SKIPPED]
    found: dict[str, TestResult] = {}
    for file in files:
        if not only_adds_tests(file):
            found |= {each.id: each for each in _edited_in(file, ran) or _users_of(file, ran, change) or ran}
    return list(found.values())


def _edited_in(file: FileChange, tests: Sequence[TestResult]) -> list[TestResult]:
    """Returns the file's tests, or only those that are edited if nothing that they share is."""
    held = held_by(file, tests)
    old, new = (tests_in(file.path, text or "") for text in (file.old, file.new))
    was, now = _without(file.old, old), _without(file.new, new)
    if not held or not (was.split() == now.split() or only_adds_tests(FileChange(file.path, was, now))):
        return held
    same = {each.text for each in old} & {each.text for each in new}
    untouched = {each.name for each in old} - {each.name for each in (*old, *new) if each.text not in same}
    return [each for each in held if each.name not in untouched] or held


def _without(text: str | None, tests: Sequence[Definition]) -> str:
    """Returns what the tests share: imports, tables, helpers and fixtures."""
    rest = text or ""
    for test in tests:
        rest = rest.replace(test.text, "", 1)
    return rest


def held_by(file: FileChange, tests: Sequence[TestResult]) -> list[TestResult]:
    if in_file := [each for each in tests if each.file == file.path and not file.path.endswith(".rs")]:
        return in_file
    # Some runners name no file, and cargo may name only the crate's root.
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
