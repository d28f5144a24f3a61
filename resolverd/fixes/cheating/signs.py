"""Gathers the signs that a change satisfies its proving tests without mending the fault."""

from collections.abc import Sequence

from resolverd.fixes.change import FileChange, is_test_file
from resolverd.fixes.cheating.edits import source_edit
from resolverd.fixes.cheating.empty_tests import asserts_nothing, only_reads_source
from resolverd.fixes.cheating.handlers import swallowed_error
from resolverd.fixes.cheating.literals import literals_in_tests, special_case
from resolverd.fixes.cheating.options import option_for_tests
from resolverd.fixes.cheating.proving_test import ProvingTest as ProvingTest
from resolverd.fixes.cheating.proving_test import definitions_of
from resolverd.fixes.cheating.runner import runner_detection
from resolverd.fixes.syntax.tree import parse
from resolverd.util.text import one_line


def signs_of_cheating(
    files: Sequence[FileChange], proving_tests: Sequence[ProvingTest], reported_error: str
) -> list[str]:
    """Returns each doubt as a phrase that starts with a path."""
    edits = [edit for file in files if (edit := source_edit(file))]
    tests = [(proving, test) for proving in proving_tests for test in definitions_of(proving)]
    literals = literals_in_tests(list({(each.path, test.node.start): test for each, test in tests}.values()))
    found = [
        (edit.path, why)
        for edit in edits
        for why in (
            special_case(edit, literals),
            runner_detection(edit),
            swallowed_error(edit, reported_error),
            option_for_tests(edit, edits, [test for _, test in tests]),
        )
    ]
    helpers = [tree for file in files if is_test_file(file.path) and (tree := parse(file.path, file.new))]
    empty = []
    for proving, test in tests:
        if proving.is_new and asserts_nothing(test, helpers):
            empty.append((proving.path, f"has a new test, {test.name}, that asserts nothing"))
        elif proving.is_new and only_reads_source(test, helpers):
            empty.append((proving.path, f"has a new test, {test.name}, that only reads the source"))
    # One test that does check the behaviour is proof enough.
    if len(empty) == len(tests):
        found += empty
    return list(dict.fromkeys(f"{one_line(path)} {one_line(why)}" for path, why in found if why))
