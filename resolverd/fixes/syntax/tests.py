"""Finds the tests in a file."""

import functools
import re
from dataclasses import dataclass

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import arguments_of, callee_of, decorators_of, is_chained, name_of, value_of
from resolverd.fixes.syntax.words import code_of

_MODIFIERS = (
    r"(?:\.(?:only|skip|todo|fails?|failing|fixme|each|for|concurrent|sequential|serial|skipIf|runIf|if)(?:\(\))?)*"
)
_TEST_CALL = re.compile(rf"(?:[xf]?it|x?test|specify|(?:t|Deno|QUnit|tap)\.test){_MODIFIERS}")
_SUITE_CALL = re.compile(rf"(?:[xf]?describe|x?context|suite|test\.describe){_MODIFIERS}")
# What a function's decorators and name, run together, look like if it is a test.
_TEST_FUNCTION = {
    "python": re.compile(r"(?!.*@(?:\w+\.)?fixture\b).* test\w*", re.DOTALL),
    "rust": re.compile(r".*#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b.*", re.DOTALL),
    "go": re.compile(r" (?!TestMain$)(?:Test|Fuzz|Example)(?![a-z])\w*"),
    "java": re.compile(r".*@(?:[\w.]+\.)?\w*Test(?:Factory)?(?![a-z]).*| test[A-Z_]\w*", re.DOTALL),
}


@dataclass(frozen=True, eq=False)
class Test:
    name: str
    qualified_name: str
    # The function, or the call of `it`.
    node: Node
    # The classes, modules or calls of `describe` that it lies in, innermost first.
    suites: tuple[Node, ...]

    @property
    def nodes(self) -> list[Node]:
        """All of its text, decorators first."""
        return [*(each for each in decorators_of(self.node) if not self.node.holds(each)), self.node]

    @property
    def code(self) -> list[Node]:
        """All but its name or title."""
        if self.node.kind is Kind.CALL:
            return [*self.node.parts[:1], *arguments_of(self.node)[1:]]
        return [*self.nodes[:-1], *(part for part in self.node.parts if part.field != "name")]

    @property
    def body(self) -> Node:
        if self.node.kind is Kind.FUNCTION:
            return self.node
        return next((each for each in arguments_of(self.node) if each.kind is Kind.FUNCTION), self.node)


@functools.lru_cache(maxsize=6)
def tests_of(tree: Tree) -> list[Test]:
    found = []
    for node in tree.root.find(Kind.FUNCTION, Kind.CALL):
        if is_test(node):
            suites = tuple(each for each in node.ancestors() if is_suite(each) or is_test(each))
            names = [_title(each) for each in (*reversed(suites), node)]
            found.append(Test(names[-1], (" > " if node.kind is Kind.CALL else ".").join(names), node, suites))
    return found


def is_test(node: Node) -> bool:
    if not (pattern := _TEST_FUNCTION.get(node.tree.language.name)):
        return _is_call_of(_TEST_CALL, node)
    if node.kind is not Kind.FUNCTION or node.enclosing(Kind.FUNCTION):
        return False
    return bool(pattern.fullmatch(f"{''.join(map(code_of, decorators_of(node)))} {node.text_of('name')}"))


def is_suite(node: Node) -> bool:
    return node.kind is Kind.CLASS or _is_call_of(_SUITE_CALL, node)


def _is_call_of(pattern: re.Pattern[str], node: Node) -> bool:
    if node.type != "call_expression" or is_chained(node) or not pattern.fullmatch(callee_of(node)):
        return False
    given = arguments_of(node)
    # Within a test, `test.skip(isSlow, "why")` defines nothing.
    return any(each.kind is Kind.FUNCTION for each in given) or (bool(given) and given[0].kind is Kind.STRING)


def _title(node: Node) -> str:
    if node.kind is not Kind.CALL:
        return name_of(node)
    first = arguments_of(node)[0]
    if first.kind is Kind.STRING:
        return re.sub(r"""\\(['"`\\])""", r"\1", str(value_of(first)))
    return name_of(first) if first.kind is Kind.FUNCTION else first.text
