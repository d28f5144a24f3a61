"""Finds what a test asserts, by itself or through its helpers, and whether each assertion is sure to be reached."""

import enum
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import (
    arguments_of,
    bindings_in,
    bound_to,
    callee_of,
    condition_of,
    imports_in,
    is_chained,
    last_name,
    truth_of,
)
from resolverd.fixes.syntax.words import code_of, words

ASSERTING_CALL = re.compile(
    r"(?:^|[.:])_?(?:(?:debug_|prop_)?assert|[eE]xpect|verify|should\b|check(?:_|[A-Z]|$))|[a-z]Assert"
    r"|^require\.[A-Z]"
    r"|^(?:pytest\.|self\.)?(?:raises|warns|deprecated_call|fail\w*)$|^(?:panic|unreachable)!|\.unwrap(?:_err)?$"
    r"|^(?:t\.)?(?:ok|is|not|true|false|truthy|falsy|like|regex|snapshot|same|match|rejects|doesNot\w+"
    r"|(?:not)?[tT]hrows\w*|\w*[eE]quals?)$|^t\.(?:fail|not\w+|Error|Fatal|Fail)|\.(?:fnmatch_lines|assert_outcomes)"
)
_ASSERTING_DECORATOR = re.compile(r"#\[should_panic|@Test\(expected")
_FAILS_OUTRIGHT = re.compile(r"(?i)fail|panic|unreachable|^t\.(?:error|fatal)|assertions$")
_HELPERS = re.compile(r"(?i)(?:^|[./_:-])(?:tests?|testing|helpers?|support|conftest)(?:$|[./_:-])")
_CATCHES_FAILURE = re.compile(r"\b(?:AssertionError|Exception|BaseException|Throwable|Error)\b")
_MAX_HELPER_DEPTH = 3


class Reach(enum.IntEnum):
    NEVER = 0
    # It lies under a condition, or its failure may be caught.
    MAYBE = 1
    ALWAYS = 2


@dataclass(frozen=True)
class Assertion:
    node: Node
    reach: Reach


def assertions_of(test: Test, helpers: Sequence[Tree] = ()) -> list[Assertion]:
    """A helper's assertions count once for each call. Those that cannot fail are left out."""
    marks = [each for node in test.nodes for each in node.find(Kind.DECORATOR)]
    found = [Assertion(each, Reach.ALWAYS) for each in marks if _ASSERTING_DECORATOR.match(code_of(each))]
    if test.body.kind is not Kind.FUNCTION:
        # As in `test("title", macro, 1, 2)`.
        found += [Assertion(each, Reach.ALWAYS) for each in arguments_of(test.node)[1:2]]
    return found + assertions_in(test.body, helpers)


def assertions_in(function: Node, helpers: Sequence[Tree] = ()) -> list[Assertion]:
    return _assertions(function, helpers, {}, 0)


def reach_of(node: Node, within: Node) -> Reach:
    reach = Reach.ALWAYS
    while node is not within and (parent := node.parent):
        reach = min(reach, _reach_in(parent, node))
        node = parent
    return reach


def _assertions(
    function: Node, helpers: Sequence[Tree], known: dict[Node, list[Assertion]], depth: int
) -> list[Assertion]:
    if function in known or depth > _MAX_HELPER_DEPTH:
        return known.get(function, [])
    known[function], found = [], []
    for node in function.find(Kind.ASSERT, Kind.RAISE, Kind.CALL, Kind.MEMBER):
        called = _helpers_called(node, helpers) if node.kind is Kind.CALL else []
        if called and not any(function.holds(each) for each in called):
            inside = _assertions(called[-1], helpers, known, depth + 1)
            reach = reach_of(node, function) if inside else Reach.NEVER
            found += [Assertion(each.node, min(each.reach, reach)) for each in inside[:100]]
        elif not called and _asserts(node, function) and not _cannot_fail(node):
            found.append(Assertion(node, reach_of(node, function)))
    known[function] = found
    return found


def _helpers_called(call: Node, helpers: Sequence[Tree]) -> list[Node]:
    callee = callee_of(call)
    name = last_name(callee)
    is_own = callee in (name, f"self.{name}", f"this.{name}", f"cls.{name}")
    found = bound_to(name, call) if is_own else []
    if not found and (is_own or callee.partition(".")[0] in imports_in(call.tree)):
        found = [each for tree in helpers if tree is not call.tree for each in bindings_in(tree).get(name, [])]
    found = [each for each in found if each.kind is Kind.FUNCTION]
    return [each for each in found if each.enclosing(Kind.CLASS) is call.enclosing(Kind.CLASS)] or found


def _asserts(node: Node, function: Node) -> bool:
    if node.kind is Kind.MEMBER:
        # Chai's `value.should.be.true` calls nothing.
        return node.parent is not None and node.parent.type == "expression_statement" and ".should." in node.text
    if node.kind is Kind.RAISE:
        # One in a stub is there for the code under test to meet.
        return node.enclosing(Kind.FUNCTION) is function and "Skip" not in node.text[:40]
    if node.kind is Kind.ASSERT:
        return True
    if is_chained(node):
        return False
    callee = callee_of(node)
    if ASSERTING_CALL.search(callee):
        return callee != "expect" or node.parent is None or node.parent.type != "expression_statement"
    # A helper that cannot be read, and whose result is not used, is taken to assert.
    is_statement = any(each.type == "expression_statement" and each.inner is node for each in node.ancestors())
    return is_statement and bool(_HELPERS.search(imports_in(node.tree).get(callee.partition(".")[0], "")))


def _cannot_fail(node: Node) -> bool:
    if node.kind is Kind.ASSERT:
        given = [part.inner for part in node.parts[:1]]
        if given and truth_of(given[0]) is not None:
            return bool(truth_of(given[0]))
        if given and any(child.type in ("==", "is") for child in given[0].children):
            given = given[0].parts
    elif node.kind is Kind.CALL and not _FAILS_OUTRIGHT.search(callee_of(node)):
        lists = [
            each
            for each in node.find(Kind.ARGUMENTS)
            if each.enclosing(Kind.ARGUMENTS, Kind.BLOCK) is node.enclosing(Kind.ARGUMENTS, Kind.BLOCK)
        ]
        given = [part for each in lists for part in each.parts]
        if len(given) == 1 and truth_of(given[0]) is not None:
            return bool(truth_of(given[0])) and not re.search(r"(?i)assert_|called", callee_of(node))
        if not re.match(r"(?:self\.|t\.)?(?:assert|expect|is$|equal)", callee_of(node)):
            return False
    else:
        return False
    is_constant = bool(given) and not any(each.find(Kind.NAME) for each in given)
    return is_constant or (len(given) == 2 and words(given[0]) == words(given[1]) and not given[0].find(Kind.CALL))


def _reach_in(parent: Node, child: Node) -> Reach:
    if parent.kind is Kind.BLOCK:
        return min((reach for at, reach in _ways_out(parent) if at < child.first), default=Reach.ALWAYS)
    if parent.kind in (Kind.IF, Kind.LOOP) and (condition := condition_of(parent)) and child is not condition:
        if (truth := truth_of(condition)) is None:
            return Reach.MAYBE if parent.kind is Kind.IF else Reach.ALWAYS
        return Reach.ALWAYS if truth != (child.field == "alternative") else Reach.NEVER
    if parent.kind is Kind.LOOP and child.field == "body" and parent.text_of("right", "value") in ("[]", "()"):
        return Reach.NEVER
    if parent.kind is Kind.TRY and child.field == "body":
        return Reach.MAYBE if any(map(_swallows_failure, parent.parts)) else Reach.ALWAYS
    if parent.kind is Kind.WITH and child.field == "body":
        head = parent.parts[0].text
        is_caught = ("suppress(" in head and _CATCHES_FAILURE.search(head)) or "(AssertionError" in head
        return Reach.MAYBE if is_caught else Reach.ALWAYS
    is_shortcut = child.previous is not None and child.previous.type in ("&&", "||", "and", "or")
    return Reach.MAYBE if is_shortcut or parent.kind in (Kind.CASE, Kind.HANDLER) else Reach.ALWAYS


@functools.lru_cache(maxsize=32)
def _ways_out(block: Node) -> list[tuple[int, Reach]]:
    return [(each.first, reach) for each in block.parts if (reach := _reach_after(each)) is not Reach.ALWAYS]


def _reach_after(statement: Node) -> Reach:
    if statement.inner.kind in (Kind.RETURN, Kind.JUMP):
        return Reach.NEVER
    if statement.inner.kind not in (Kind.IF, Kind.TRY):
        return Reach.ALWAYS
    ways_out = [
        *(each for each in statement.find(Kind.RETURN) if not _lies_in(each, statement, Kind.FUNCTION)),
        *(each for each in statement.find(Kind.JUMP) if not _lies_in(each, statement, Kind.LOOP, Kind.SWITCH)),
    ]
    return Reach(Reach.ALWAYS - max((reach_of(each, statement) for each in ways_out), default=0))


def _lies_in(node: Node, statement: Node, *kinds: Kind) -> bool:
    return (scope := node.enclosing(*kinds)) is not None and statement.holds(scope)


def _swallows_failure(handler: Node) -> bool:
    if handler.kind is not Kind.HANDLER or handler.find(Kind.RAISE):
        return False
    caught = " ".join(part.text for part in handler.parts[:-1] if part.field != "parameter")
    fails = any(_FAILS_OUTRIGHT.search(callee_of(each)) for each in handler.find(Kind.CALL))
    return not fails and (not caught or bool(_CATCHES_FAILURE.search(caught)))
