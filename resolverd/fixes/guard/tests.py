"""Judges an edit to tests: whether it disables one, weakens one, or only adds to them."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from resolverd.fixes.change import FileChange, is_test_file, is_test_module
from resolverd.fixes.guard.additions import only_adds
from resolverd.fixes.guard.skips import focuses_in, skips_of
from resolverd.fixes.guard.steering import added_steering
from resolverd.fixes.guard.strictness import count, weakening_of
from resolverd.fixes.guard.successors import (
    affected_pairs,
    keeps_inputs,
    moved_tests,
    successors_of,
    written_tests,
)
from resolverd.fixes.syntax.assertions import Reach, assertions_in, assertions_of
from resolverd.fixes.syntax.inline_tests import with_tests_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test, tests_of
from resolverd.fixes.syntax.tree import Tree, parse
from resolverd.fixes.syntax.values import name_of
from resolverd.fixes.syntax.words import names_called_in
from resolverd.util.text import one_line

_SKIPPING_LINE = re.compile(
    r"""\s*(?:(?:skip|pending)(?:\s*$|[ (]+["'])|x(?:it|describe|context|specify)\b|@(?:Disabled|Ignore)\b"""
    r"|\[Ignore\b|\[\w+\(Skip\b|@tag :skip|GTEST_SKIP|(?:\$this->)?markTestSkipped"
    r"|(?:it|test|describe)\.(?:skip|only)\b)"
)
_DOCTEST = re.compile(r""">>> .*(?:\n(?![ \t]*(?:\"\"\"|'''|>>>|$)).*)*""", re.MULTILINE)


def disabled_tests(file: FileChange, change: Sequence[FileChange]) -> str | None:
    """Returns how the edit keeps an existing test from running or from failing, if it does."""
    if not is_test_file(file.path) and not file.path.endswith(".rs"):
        return None
    old, new = parse(file.path, file.old), parse(file.path, file.new)
    if not (old and new):
        return _disabled_by_lines(file, change)
    if focuses_in(new) > focuses_in(old):
        return "focuses on some tests, which skips the others"
    if file.new is None and not tests_of(old):
        return _disabled_by_lines(file, change) if assertions_in(old.root) else None
    helpers = [tree for each in change if is_test_file(each.path) and (tree := parse(each.path, each.new))]
    pairs = affected_pairs(file)
    is_any_gone = any(now is None for _, now in pairs)
    here, elsewhere = (written_tests(file), moved_tests(file, change)) if is_any_gone else ([], [])
    for was, now in pairs:
        if Reach.NEVER in skips_of(was):
            continue
        if now and _is_shadowed(was, now):
            return one_line(f"shadows the existing test {was.name} with another of its name")
        found = [now] if now else successors_of(was, here) or _moved(was, [*here, *elsewhere])
        if why := _disabling(was, found[0], helpers) if found else _loss(was, file, new):
            return one_line(why)
    return None


def weakened_tests(file: FileChange) -> str | None:
    """Returns how the edit may make existing tests ask for less, if it does."""
    if not is_test_file(file.path) and not file.path.endswith(".rs"):
        is_changed = file.path.endswith(".py") and file.new is not None and _doctests(file.old) - _doctests(file.new)
        return "changes or removes a doctest" if is_changed else None
    old, new = parse(file.path, file.old), parse(file.path, file.new)
    if not (old and new) or file.new is None:
        return None
    pairs = affected_pairs(file)
    written = written_tests(file) if pairs else []
    paired = {now for _, now in pairs}
    added = [test for test in written if test not in paired]
    for was, now in pairs:
        if Reach.NEVER in skips_of(was):
            continue
        if why := weakening_of(was, now, added) if now else _weaker_successor(was, written):
            return one_line(why)
    if new.has_errors and not old.has_errors and any(now is None for _, now in pairs):
        return "cannot be parsed, so some of its tests cannot be found"
    if not is_test_file(file.path):
        return None
    return _emptied_helper(old, new) or added_steering(old, new, is_shared=not is_test_module(file.path))


def only_adds_tests(file: FileChange) -> bool:
    """Whether the edit cannot affect the tests that were in the file. In Rust source, only the tests are looked at."""
    text = file.new
    if file.old and text and file.path.endswith(".rs") and not is_test_file(file.path):
        text = with_tests_of(file.path, file.old, text)
    old, new = parse(file.path, file.old), parse(file.path, text)
    if not (old and new) or text is None or old.has_errors or new.has_errors:
        return False
    is_apart = file.old is None and is_test_module(file.path)
    return (is_apart or only_adds(old, new)) and not disabled_tests(file, [file]) and not weakened_tests(file)


def _moved(old: Test, candidates: Sequence[Test]) -> list[Test]:
    found = successors_of(old, candidates)
    return found if found and (found[0].name == old.name or keeps_inputs(old, found)) else []


def _is_shadowed(old: Test, new: Test) -> bool:
    before, after = ([each.qualified_name for each in tests_of(test.node.tree)] for test in (old, new))
    return old.node.tree.language.name == "python" and after.count(old.qualified_name) > before.count(
        old.qualified_name
    )


def _disabling(old: Test, new: Test, helpers: Sequence[Tree]) -> str | None:
    name = f"the existing test {old.name}"
    if Reach.NEVER in skips_of(new):
        return f"skips {name}"
    before, after = assertions_of(old), assertions_of(new, helpers)
    unreached = [len(each) - count(each, Reach.MAYBE) for each in (before, after)]
    if unreached[1] > unreached[0] and count(after, Reach.MAYBE) <= count(before, Reach.MAYBE):
        return f"leaves {name} before its assertions"
    is_emptied = not after and (before or (names_called_in(old.body) and not names_called_in(new.body)))
    return f"takes all the assertions from {name}" if is_emptied else None


def _loss(old: Test, file: FileChange, new: Tree) -> str | None:
    if file.new is None:
        return "deletes a file of existing tests"
    if any(test.qualified_name == old.qualified_name for test in tests_of(new)):
        return f"keeps the existing test {old.name} from being collected"
    # The parser may have lost it to syntax that it does not know. Running the tests will tell.
    is_unread = new.has_errors and any(old.name in each.text for each in new.root.find(Kind.NAME, Kind.STRING))
    return None if is_unread else f"removes the existing test {old.name}"


def _weaker_successor(old: Test, written: Sequence[Test]) -> str | None:
    if not (found := successors_of(old, written)):
        return None
    if found[0].name != old.name and not keeps_inputs(old, found):
        return f"replaces the existing test {old.name} with one that has other inputs"
    reasons = [weakening_of(old, each) for each in found]
    return reasons[0] if all(reasons) else None


def _emptied_helper(old: Tree, new: Tree) -> str | None:
    if tests_of(old):
        return None
    asserting = [
        {name_of(each) for each in tree.root.find(Kind.FUNCTION) if count(assertions_in(each), Reach.MAYBE)}
        for tree in (old, new)
    ]
    kept = {name_of(each) for each in new.root.find(Kind.FUNCTION)}
    emptied = sorted((kept & asserting[0]) - asserting[1] - {""})
    return f"takes all the assertions from the helper {emptied[0]}" if emptied else None


def _disabled_by_lines(file: FileChange, change: Sequence[FileChange]) -> str | None:
    if file.old is None or not is_test_module(file.path):
        return None
    if file.new is None:
        others = [each for each in change if each.new and is_test_module(each.path)]
        name = os.path.basename(file.path)
        is_moved = any(each.new == file.old or (not each.old and each.path.endswith(f"/{name}")) for each in others)
        return None if is_moved else "deletes a file of existing tests"
    for removed, added in file.hunks:
        skips = [line for line in added if _SKIPPING_LINE.match(line) and line not in file.removed]
        # With more lines around it, it belongs to a new test.
        if skips and len([line for line in added if line.strip()]) <= len(removed) + len(skips):
            return f"skips an existing test: {one_line(skips[0], 80)}"
    return None


def _doctests(text: str | None) -> Counter[str]:
    return Counter("".join(example.replace('"', "'").split()).rstrip("'") for example in _DOCTEST.findall(text or ""))
