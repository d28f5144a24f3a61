"""Tells the literals that a test gives to the code from those that it expects back."""

import re

from resolverd.fixes.syntax.assertions import ASSERTING_CALL
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test, is_suite, is_test
from resolverd.fixes.syntax.tree import Node
from resolverd.fixes.syntax.values import Value, callee_of, last_name, literals_in, values_in, with_constants

# These only hold a value, or a row of a table.
_HOLDER = re.compile(r"parametrize|param|each|for|case|test_case|Some|Ok|vec|Decimal|approx|from|of|\w*Source")


def inputs_of(test: Test) -> set[Value]:
    """Returns the literals that are surely inputs."""
    return values_in(each for each in literals_of(test) if receiver_of(each))


def literals_of(test: Test) -> list[Node]:
    """Returns its literals, with those of its tables and constants, and of any loop that defines it."""
    loops = [each.get("right") for each in test.node.ancestors(Kind.LOOP)]
    calls = [each.parts[0] for each in test.node.ancestors(Kind.CALL)]
    return [each for node in with_constants([*test.code, *filter(None, loops), *calls]) for each in literals_in(node)]


def receiver_of(literal: Node) -> str | None:
    """Returns the function that the literal is passed to, unless that only asserts or holds it."""
    for node in literal.ancestors(Kind.ARGUMENTS, Kind.BLOCK):
        if node.kind is Kind.BLOCK or not (call := node.parent) or is_test(call) or is_suite(call):
            break
        before = node.previous.text if node.previous and node.previous.kind is Kind.NAME else ""
        # Within a Rust macro, a call is only a name and a bracket.
        callee = callee_of(call) if call.kind is Kind.CALL else before
        if ASSERTING_CALL.search(callee) and "aises" not in callee:
            break
        if callee and not _HOLDER.fullmatch(last_name(callee)):
            return last_name(callee)
    return None


def is_asserted(literal: Node) -> bool:
    """Whether it stands in an assertion, and is passed to nothing else."""
    calls = (callee_of(each) for each in literal.ancestors(Kind.CALL))
    is_inside = literal.enclosing(Kind.ASSERT) is not None or any(map(ASSERTING_CALL.search, calls))
    return is_inside and not receiver_of(literal)
