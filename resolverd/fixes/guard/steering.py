"""Finds test code that changes how other tests run, or what they run."""

import re
import sys
from collections import Counter
from collections.abc import Iterator

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import tests_of
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import (
    arguments_of,
    bindings_in,
    bound_to,
    callee_of,
    decorators_of,
    imports_in,
    name_of,
    sides_of,
)
from resolverd.fixes.syntax.words import code_of, names_in, words
from resolverd.util.text import one_line

_HOOK = re.compile(r"pytest_[a-z_]+|collect_ignore(?:_glob)?|load_tests|TestMain")
_TEST_CASE_METHOD = re.compile(
    r"run|fail|__call__|failureException|_baseAssertEqual|assert(?:Not)?(?:Almost|Dict|List|Count)?"
    r"(?:Equal|True|False|In|Is|IsNot|IsNone|IsNotNone|IsInstance|Raises|RaisesRegex|Greater|Less|Regex)"
)
_EXITS = re.compile(r"process\.exit|os\._?[eE]xit|sys\.exit|pytest\.exit|System\.exit|(?:std::)?process::exit")
_MOCKS = re.compile(r"(?:jest|vi)\.(?:mock|doMock|unstable_mockModule)|mock\.module|(?:\w+\.)*patch[.\w]*\(\)\.start")
_ASSERTING_TOOL = re.compile(
    r"(?:global(?:This)?\.)?(?:assert|expect|it|test)(?:\.\w+)?|(?:self|\w*\.?TestCase)\.assert\w+"
)
_MOCK_SETTING = re.compile(r"\.(?:return_value|side_effect)$")


def added_steering(old: Tree, new: Tree, *, is_shared: bool) -> str | None:
    """`is_shared` says that the file applies to tests in other files, as conftest.py does."""
    known = {test.qualified_name for test in tests_of(old)}
    existing = [test.node for test in tests_of(new) if test.qualified_name in known]
    before = Counter((why, words(node)) for why, node in (*_steering(old), *_lasting_patches(old)))
    found = [
        (why, node)
        for why, node in _steering(new)
        if is_shared or any((node.enclosing(Kind.CLASS) or new.root).holds(test) for test in existing)
    ]
    for why, node in (*found, *_lasting_patches(new)):
        before[why, words(node)] -= 1
        if before[why, words(node)] < 0:
            return why
    return None


def _steering(tree: Tree) -> Iterator[tuple[str, Node]]:
    for node in tree.root.find(Kind.FUNCTION, Kind.ASSIGNMENT, Kind.CALL):
        is_outermost = not node.enclosing(Kind.FUNCTION)
        if node.kind is Kind.CALL:
            callee = callee_of(node)
            if _EXITS.fullmatch(callee) and _may_hide_failure(node):
                yield f"ends the test run with {callee}", node.parts[0]
            elif _MOCKS.fullmatch(callee) and is_outermost:
                mocked = next(iter(node.find(Kind.STRING)), node)
                yield f"mocks {one_line(mocked.text, 60)} for the existing tests", mocked
            continue
        name = name_of(node) if node.kind is Kind.FUNCTION else node.text_of("left", "name")
        suite = node.enclosing(Kind.CLASS)
        if is_outermost and _HOOK.fullmatch(name):
            yield f"steers the test runner with {name}", node
        elif any("autouse=True" in code_of(each) for each in decorators_of(node)):
            yield f"applies the fixture {name} to other tests", node
        elif is_outermost and suite and _TEST_CASE_METHOD.fullmatch(name) and _is_test_case(suite):
            yield f"overrides {name} for other tests", node
        elif node.type.startswith("assignment") and tree.language.name != "go" and _replaces_a_tool(node, name):
            yield f"replaces {name} for other tests", node
        elif is_outermost and not suite and _hides_an_import(node, name):
            yield f"defines its own {name} in place of the imported one", node


def _may_hide_failure(call: Node) -> bool:
    is_main = any("__main__" in each.text_of("condition") for each in call.ancestors(Kind.IF))
    is_failure = any(each.kind is Kind.NUMBER and each.text != "0" for each in arguments_of(call))
    # Python's raises an exception, which a test may well expect.
    return not (is_main or is_failure or (callee_of(call) == "sys.exit" and call.enclosing(Kind.FUNCTION)))


def _is_test_case(suite: Node) -> bool:
    return "Test" in name_of(suite) + suite.text_of("superclasses")


def _replaces_a_tool(node: Node, name: str) -> bool:
    is_local = "." not in name and (node.tree.language.name != "typescript" or bound_to(name, node)[1:])
    return bool(_ASSERTING_TOOL.fullmatch(name)) and not is_local


def _hides_an_import(node: Node, name: str) -> bool:
    if node.tree.language.name != "python" or node.enclosing(Kind.TRY, Kind.IF):
        return False
    return name in imports_in(node.tree) and name in bindings_in(node.tree)


def _lasting_patches(tree: Tree) -> Iterator[tuple[str, Node]]:
    """Finds where an attribute of imported code is set, and not set again or deleted by what restores it."""
    if tree.language.name not in ("python", "typescript"):
        return
    targets: dict[str, list[Node]] = {}
    for node in tree.root.find(Kind.ASSIGNMENT, Kind.CALL):
        given = arguments_of(node)
        if node.kind is Kind.CALL and len(given) > 2 and callee_of(node) == "setattr":
            targets.setdefault(f"{given[0].text}.{given[1].text[1:-1]}", []).append(given[0])
        elif node.kind is Kind.ASSIGNMENT and (target := sides_of(node)[0]) and target.kind is Kind.MEMBER:
            targets.setdefault("".join(words(target)).replace("(", "").replace(")", ""), []).append(target)
    for name, places in targets.items():
        owner, attribute = re.split(r"[.\[]", name)[0], re.escape(name.rpartition(".")[2])
        undone = rf"\bdel(?:ete)? {re.escape(name)}|(?:Cleanup|finalizer|delattr|patch)\b.*\b{attribute}\b"
        if _MOCK_SETTING.search(name) or re.search(undone, tree.text) or _is_restored(places):
            continue
        for place in places:
            if _is_project_code(owner, place) and not _is_meant_to_fail(place):
                yield f"sets {one_line(name, 60)} and never restores it", place


def _is_restored(places: list[Node]) -> bool:
    """Whether a later assignment gives it a saved value, or lies in the same test or in a teardown."""
    functions = [[*each.ancestors(Kind.FUNCTION)][-1:] for each in places]
    values = [each.parent.get("right") for each in places[1:] if each.parent]
    is_saved = any(each and each.inner.kind in (Kind.NAME, Kind.MEMBER) for each in values)
    is_teardown = any("down" in name_of(each).lower() for function in functions for each in function)
    return len(places) > 1 and (is_saved or is_teardown or any(functions.count(each) > 1 for each in functions if each))


def _is_project_code(name: str, place: Node) -> bool:
    module = imports_in(place.tree).get(name)
    parameters = [each.get("parameters") for each in place.ancestors(Kind.FUNCTION)]
    is_local = any(each.enclosing(Kind.FUNCTION) and "require" not in each.text for each in bound_to(name, place))
    if module is None or is_local or any(each and name in names_in(each) for each in parameters):
        return False
    if place.tree.language.name == "python":
        return module.partition(".")[0] not in sys.stdlib_module_names or place.text.startswith("sys.modules")
    return module.startswith((".", "@/", "~", "src/", "#"))


def _is_meant_to_fail(place: Node) -> bool:
    return any(re.search("[rR]aises|[tT]hrow", each.parts[0].text) for each in place.ancestors(Kind.WITH, Kind.CALL))
