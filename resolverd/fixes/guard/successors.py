"""Finds what has become of each test of a changed file."""

import re
from collections.abc import Iterator, Sequence

from resolverd.fixes.change import FileChange, is_test_file, is_test_module
from resolverd.fixes.guard.skips import is_collected
from resolverd.fixes.syntax.assertions import ASSERTING_CALL
from resolverd.fixes.syntax.inputs import inputs_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test, tests_of
from resolverd.fixes.syntax.tree import Node, Tree, parse
from resolverd.fixes.syntax.values import bound_to, callee_of, last_name, values_in, with_constants
from resolverd.fixes.syntax.words import names_called_in, names_in, words

_MATCHER = re.compile(r"to[A-Z]\w*|len|list|str|repr|tuple|range|isinstance|Some|Ok|Err")


def running_tests(path: str, text: str | None) -> list[Test]:
    """A function in source code that is named like a test is not one."""
    tree = parse(path, text) if is_test_file(path) or path.endswith(".rs") else None
    return [test for test in tests_of(tree) if is_collected(test)] if tree else []


def pairs_in(file: FileChange) -> Iterator[tuple[Test, Test | None]]:
    """Pairs each old test with the new one of its name. Among several of one name, the unchanged pair first."""
    by_name: dict[str, list[Test]] = {}
    for test in running_tests(file.path, file.new):
        by_name.setdefault(test.qualified_name, []).append(test)
    changed = []
    for old in running_tests(file.path, file.old):
        named = by_name.get(old.qualified_name, [])
        if same := next((each for each in named if each.node.text == old.node.text), None):
            named.remove(same)
            yield old, same
        else:
            changed.append(old)
    for old in changed:
        named = by_name.get(old.qualified_name, [])
        yield old, named.pop(0) if named else None


def affected_pairs(file: FileChange) -> list[tuple[Test, Test | None]]:
    """Leaves out the unchanged tests if nothing but tests and imports changed, since reading each one takes time."""
    pairs = list(pairs_in(file))
    old, new = parse(file.path, file.old), parse(file.path, file.new)
    if not (old and new) or _surroundings(old) != _surroundings(new):
        return pairs
    return [(was, now) for was, now in pairs if not now or not _is_same(was, now) or _place(was) != _place(now)]


def written_tests(file: FileChange) -> list[Test]:
    """Returns the tests that the edit adds or changes."""
    same = {new for old, new in pairs_in(file) if new and _is_same(old, new)}
    return [test for test in running_tests(file.path, file.new) if test not in same]


def moved_tests(file: FileChange, change: Sequence[FileChange]) -> list[Test]:
    """Returns the tests written in other files, where a runner would look for them."""
    others = [each for each in change if each.path != file.path and each.new]
    return [
        test
        for other in others
        if is_test_module(other.path) or not is_test_module(file.path) or other.path.endswith(".rs")
        for test in written_tests(other)
    ]


def successors_of(old: Test, candidates: Sequence[Test]) -> list[Test]:
    """Returns those that call what it called, the most alike first. Several may share the work."""
    wanted, own = _subjects(old), set(_words(old))
    found = [each for each in candidates if each.name == old.name or not wanted or wanted & _reached(each)]
    found.sort(key=lambda each: (each.name != old.name, -len(own & set(_words(each))) / len(own | set(_words(each)))))
    is_moved = bool(found) and found[0].name == old.name
    return found if is_moved or wanted <= {name for each in found for name in _reached(each)} else []


def keeps_inputs(old: Test, successors: Sequence[Test]) -> bool:
    return inputs_of(old) <= values_in(node for each in successors for node in with_constants(each.code))


def _surroundings(tree: Tree) -> list[str]:
    left_out = [*(node for test in tests_of(tree) for node in test.nodes), *tree.root.find(Kind.IMPORT)]
    kept, at = [], 0
    for node in sorted(left_out, key=lambda each: each.start):
        kept.append(tree.text[at : node.start])
        at = max(at, node.end)
    return " ".join([*kept, tree.text[at:]]).replace(";", " ").split()


def _place(test: Test) -> list[str]:
    return [each.type for each in test.node.ancestors()]


def _is_same(old: Test, new: Test) -> bool:
    return [each.text for each in old.nodes] == [each.text for each in new.nodes] or _words(old) == _words(new)


def _words(test: Test) -> tuple[str, ...]:
    return tuple(word for node in test.code for word in words(node))


def _subjects(test: Test) -> set[str]:
    """Returns the names that it calls, other than to assert."""
    callees = [callee_of(each) for each in test.body.find(Kind.CALL)]
    asserting = {last_name(each) for each in callees if ASSERTING_CALL.search(each)}
    names = names_called_in(test.body) - asserting
    return {name for name in names if not _MATCHER.fullmatch(name) and not bound_to(name, test.body)}


def _reached(test: Test) -> set[str]:
    """A table may name the function that its test then calls, and so may a helper."""
    nodes: list[Node] = with_constants(test.code)
    helpers = [each for name in names_called_in(test.body) for each in bound_to(name, test.body)]
    return {name for node in (*nodes, *helpers) for name in names_in(node)}
