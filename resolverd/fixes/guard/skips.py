"""Whether a test is skipped, marked to fail, or put where its runner does not find it."""

import functools
import re
from collections.abc import Iterator

from resolverd.fixes.syntax.assertions import Reach, reach_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test, is_suite, is_test
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import (
    arguments_of,
    bindings_in,
    bound_to,
    callee_of,
    decorators_of,
    last_name,
    name_of,
    sides_of,
    truth_of,
    with_constants,
)
from resolverd.fixes.syntax.words import code_of, names_in

_SKIPS = r"skip|xfail|expectedFailure|Disabled|Ignore|ignore|should_panic|todo|fixme|fails|failing"
_SKIPS_IF = r"skip_?[iI]f|Disabled\w+|cfg_attr"
_RUNS_IF = r"skipUnless|runIf|Enabled\w+|cfg|if"
_MARK = re.compile(rf"(?:(?P<always>{_SKIPS})|(?P<when>{_SKIPS_IF})|{_RUNS_IF})")
_SKIPPING_CALL = re.compile(
    r"(?:pytest\.)?(?:skip|xfail)|self\.skipTest|(?:unittest\.)?SkipTest|t\.Skip\w*"
    r"|(?:this|t|ctx|context|test)\.(?:skip|todo|fixme)"
)
_ASSUMING_CALL = re.compile(r"(?:pytest\.)?importorskip|(?:\w+\.)?assume[A-Z]\w+")
_SETUP = re.compile(r"setUp\w*|setup(?:_\w+)?|before(?:Each|All)?")
_BUILD_TAG = re.compile(r"^//go:build (.*)", re.MULTILINE)


def skips_of(test: Test) -> list[Reach]:
    """Returns, for each thing that may keep the test from running, whether it then runs never or maybe."""
    root = test.node.tree.root
    found = [reach_of(test.node, root)]
    for node in (test.node, *test.suites):
        found += _marks_on(node)
    for scope in (test.node, *test.suites, root):
        found += _skips_within(scope)
    functions = [each for each in test.node.ancestors(Kind.FUNCTION) if not each.enclosing(Kind.CALL)]
    found += [Reach.MAYBE for _ in functions]
    if root.tree.language.name == "go":
        found += [Reach.NEVER if tag == "ignore" else Reach.MAYBE for tag in _BUILD_TAG.findall(root.tree.text)]
    return [each for each in found if each is not Reach.ALWAYS]


def is_collected(test: Test) -> bool:
    """Whether Python's runners find it. They go by names, which a later statement may take over or delete."""
    if test.node.tree.language.name != "python":
        return True
    if any(_last_binders(_block_of(node)).get(name_of(node), node) is not node for node in (test.node, *test.suites)):
        return False
    return all(
        name_of(suite).startswith("Test")
        or suite.text_of("superclasses") not in ("", "()", "(object)")
        or _is_inherited(suite)
        for suite in test.suites
    )


def focuses_in(tree: Tree) -> int:
    """Counts the tests and suites that ask to be the only ones run."""
    calls = [each for each in tree.root.find(Kind.CALL) if is_test(each) or is_suite(each)]
    focused = re.compile(r"^f(?:it|describe)\b|\.only\b")
    return sum(bool(focused.search(callee_of(call))) or "only" in _options_of(call) for call in calls)


def _marks_on(node: Node) -> Iterator[Reach]:
    if node.kind is Kind.CALL:
        yield from _marks_in(node.parts[0])
        if re.match(r"x(?:it|test|describe|context)", callee_of(node)):
            yield Reach.NEVER
        options = _options_of(node)
        yield from (_skipped_if(options[name]) for name in ("skip", "todo", "fails") if name in options)
    for decorator in decorators_of(node):
        # A mark may have been given a name of its own.
        aliases = bound_to(decorator.text[1:], decorator)
        for each in aliases or [decorator]:
            yield from _marks_in(each) if each.kind is not Kind.FUNCTION else ()


def _marks_in(node: Node) -> Iterator[Reach]:
    for name in node.find(Kind.NAME):
        # Among arguments it marks one case of a table, or is no mark at all.
        is_argument = (among := name.enclosing(Kind.ARGUMENTS)) is not None and node.holds(among)
        if is_argument or not (mark := _MARK.fullmatch(name.text)):
            continue
        given = next((each for each in node.find(Kind.ARGUMENTS) if each.start == name.end), None)
        first = given.parts[0] if given and given.parts else None
        if first and first.type == "keyword_argument":
            first = first.get("value") if first.text_of("name") == "condition" else None
        if mark["always"]:
            yield _skipped_if(first) if first and name.text == "xfail" else Reach.NEVER
        elif given and name.text == "cfg":
            never = code_of(given) in ("(any())", "(false)", "(not(test))", "(FALSE)")
            yield Reach.ALWAYS if code_of(given) == "(test)" else Reach.NEVER if never else Reach.MAYBE
        elif name.text != "cfg_attr" or "ignore" in names_in(node):
            truth = truth_of(first) if first else None
            yield Reach.MAYBE if truth is None else Reach.NEVER if truth == bool(mark["when"]) else Reach.ALWAYS


def _skipped_if(condition: Node) -> Reach:
    truth = True if condition.kind is Kind.STRING else truth_of(condition)
    return Reach.MAYBE if truth is None else Reach.NEVER if truth else Reach.ALWAYS


def _options_of(call: Node) -> dict[str, Node]:
    pairs = [pair for each in arguments_of(call)[1:] if each.type == "object" for pair in each.parts]
    return {pair.text_of("key"): value for pair in pairs if (value := pair.get("value"))}


@functools.lru_cache(maxsize=64)
def _skips_within(scope: Node) -> list[Reach]:
    """Looks at what runs for every test in the scope: its own statements, and its setup."""
    found: list[Reach] = []
    passed = -1
    for node in scope.find(Kind.CALL, Kind.ASSIGNMENT, Kind.FUNCTION, Kind.CLASS, Kind.RAISE):
        if node is scope or node.first <= passed:
            continue
        target, value = sides_of(node)
        callee = callee_of(node) if node.kind is Kind.CALL else ""
        if is_test(node) or is_suite(node) or (node.kind is Kind.FUNCTION and not _runs_with(node, scope)):
            passed = node.last
        elif _SKIPPING_CALL.fullmatch(callee) or (node.kind is Kind.RAISE and node.text.endswith("SkipTest")):
            has_condition = callee.startswith("test.") and arguments_of(node)
            found.append(Reach.MAYBE if has_condition else Reach(Reach.ALWAYS - reach_of(node, scope)))
        elif _ASSUMING_CALL.fullmatch(callee):
            found.append(Reach.MAYBE)
        elif target and value and target.text == "pytestmark":
            found += [reach for each in with_constants([value]) for reach in _marks_in(each)]
        elif target and value and last_name(target.text) == "__test__" and truth_of(value) is False:
            found.append(Reach.NEVER if target.text == "__test__" else Reach.MAYBE)
    return found


def _runs_with(function: Node, scope: Node) -> bool:
    call = function.parent.parent if function.parent and function.parent.kind is Kind.ARGUMENTS else None
    is_automatic = any("autouse=True" in code_of(each) for each in decorators_of(function))
    return call is scope or is_automatic or bool(_SETUP.fullmatch(callee_of(call) if call else name_of(function)))


def _block_of(node: Node) -> Node:
    return node.enclosing(Kind.BLOCK) or node.tree.root


@functools.lru_cache(maxsize=64)
def _last_binders(block: Node) -> dict[str, Node]:
    found = {}
    for statement in block.parts:
        node = statement.get("definition") or statement.inner
        if node.kind in (Kind.FUNCTION, Kind.CLASS):
            found[name_of(node)] = node
        elif node.type == "delete_statement":
            found |= dict.fromkeys(names_in(node), node)
        # `test = wrap(test)` is a decorator by other means.
        elif node.kind is Kind.ASSIGNMENT and (value := node.get("right")):
            found |= dict.fromkeys({node.text_of("left")} - names_in(value), node)
    return found


def _is_inherited(suite: Node) -> bool:
    bases = [each.get("superclasses") for each in suite.tree.root.find(Kind.CLASS)]
    aliases = [each for name, values in bindings_in(suite.tree).items() if name.startswith("Test") for each in values]
    return any(each and name_of(suite) in names_in(each) for each in (*bases, *aliases))
