"""Tests that lie in the source file which they test, as Rust's do."""

import re
from collections import Counter

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import is_test
from resolverd.fixes.syntax.tree import Node, parse
from resolverd.fixes.syntax.values import decorators_of, name_of
from resolverd.fixes.syntax.words import code_of

_FOR_TESTS = re.compile(r"#\[cfg\((?:test|all\((?:[^()]*,)?test\b.*)\)\]")
# The modules or impls around an item, then its name and which of that name it is.
_Place = tuple[tuple[str, ...], str, int]


def has_inline_tests(path: str, text: str) -> bool:
    return bool(inline_tests_in(path, text))


def inline_tests_in(path: str, text: str | None) -> list[Node]:
    """Returns the outermost items that are compiled only for tests."""
    tree = parse(path, text) if path.endswith(".rs") else None
    found: list[Node] = []
    for node in tree.nodes if tree else []:
        is_item = node.is_named and node.kind is not Kind.DECORATOR and node.parent and node.parent.kind is Kind.BLOCK
        # Within a function, the attribute makes the code behave otherwise under test. That is no test.
        if not is_item or (found and found[-1].holds(node)) or node.enclosing(Kind.FUNCTION):
            continue
        if is_test(node) or any(_FOR_TESTS.fullmatch(code_of(each)) for each in decorators_of(node)):
            found.append(node)
    return found


def with_tests_of(path: str, code: str, tests: str) -> str:
    """Returns `code` with the inline tests of `tests` in place of its own."""
    own, wanted = _by_place(path, code), _by_place(path, tests)
    edits = [
        (_start(node), node.end, _text(wanted.pop(place)) if place in wanted else "") for place, node in own.items()
    ]
    if wanted and (tree := parse(path, code)):
        bodies = [body for each in tree.root.find(Kind.CLASS) if (body := each.get("body"))]
        ends = {(): len(code)} | {_scope(body): body.end - 1 for body in bodies}
        # The tests of a module that is gone have nowhere to go.
        edits += [(ends[at], ends[at], f"\n{_text(node)}\n") for (at, _, _), node in wanted.items() if at in ends]
    edits.sort(key=lambda edit: edit[:2])
    for start, end, text in reversed(edits):
        code = code[:start] + text + code[end:]
    return code


def _by_place(path: str, text: str) -> dict[_Place, Node]:
    found, seen = {}, Counter[tuple[tuple[str, ...], str]]()
    for node in inline_tests_in(path, text):
        key = (_scope(node), f"{node.type} {node.text_of('name')}")
        seen[key] += 1
        found[*key, seen[key]] = node
    return found


def _scope(node: Node) -> tuple[str, ...]:
    return tuple(f"{each.text_of('trait')} {name_of(each)}" for each in node.ancestors(Kind.CLASS))


def _start(node: Node) -> int:
    first = min(each.start for each in (node, *decorators_of(node)))
    # A doc comment goes with its item, since one that is left before nothing does not compile.
    lines = node.tree.text[:first].splitlines(keepends=True)
    while lines and not lines[-1].strip(" \t"):
        lines.pop()
    while lines and lines[-1].lstrip().startswith("///"):
        first = sum(map(len, lines)) - len(lines.pop().lstrip())
    return first


def _text(node: Node) -> str:
    return node.tree.text[_start(node) : node.end]
