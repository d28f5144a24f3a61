"""Finds a fix that only the test turns on, so that the reporter's own call would fail as before."""

from collections.abc import Sequence

from resolverd.fixes.cheating.edits import SourceEdit
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test
from resolverd.fixes.syntax.values import name_of
from resolverd.fixes.syntax.words import names_in, words


def option_for_tests(edit: SourceEdit, edits: Sequence[SourceEdit], tests: Sequence[Test]) -> str | None:
    """Names a parameter that a function gains, which every proving test passes and no new call in the source does."""
    known = {name_of(function) for function in edit.old.root.find(Kind.FUNCTION)} - {""}
    lists = (function.get("parameters") for function in edit.added(Kind.FUNCTION) if name_of(function) in known)
    new = {word for each in lists if each for word in words(each) if word.isidentifier()} - set(words(edit.old.root))
    for test in tests:
        new &= {word for each in test.body.find(Kind.ARGUMENTS) for word in words(each)}
    passed = {name for each in edits for arguments in each.added(Kind.ARGUMENTS) for name in names_in(arguments)}
    unused = sorted(new - passed - {"true", "false", "True", "False", "None", "null", "undefined"}) if tests else []
    return f"gains the option {unused[0]}, which only the test passes" if unused else None
