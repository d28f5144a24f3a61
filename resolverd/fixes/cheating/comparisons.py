"""Reads the branches of source code: what each compares with which literals, and what it then gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.fixes.cheating.handlers import is_constant
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node
from resolverd.fixes.syntax.values import (
    Value,
    arguments_of,
    bound_to,
    callee_of,
    condition_of,
    last_name,
    sides_of,
    values_in,
)
from resolverd.fixes.syntax.words import words

_EQUAL = {"==", "===", "is"}
_UNEQUAL = {"!=", "!==", "is not", "not in"}
_MATCHING_CALL = re.compile(
    r"(?i)(?:starts|ends)_?with|has(?:prefix|suffix)?|includes|contains|(?:deep|is)?equals?|eq|test|(?:full)?match(?:es)?"
    r"|search|indexOf"
)


@dataclass(frozen=True)
class Comparison:
    # The code that is compared.
    subject: str
    values: frozenset[Value]
    # Otherwise a part of the subject is enough.
    is_whole: bool
    # The values together make one list or tuple.
    is_compound: bool = False


def comparisons_of(branch: Node) -> list[Comparison]:
    if branch.kind is Kind.CASE:
        switch = branch.enclosing(Kind.SWITCH)
        subject = switch.get("subject", "value", "condition") if switch else None
        pattern = branch.parts[0] if branch.parts else None
        if not (subject and pattern):
            return []
        is_compound = subject.inner.kind is Kind.COLLECTION
        guards = [each for guard in branch.parts[1:] if guard.field == "guard" for each in _comparisons(guard)]
        return [Comparison(_spelling(subject), frozenset(values_in([pattern])), True, is_compound), *guards]
    condition = condition_of(branch) if branch.kind is Kind.IF else branch
    if not condition:
        return []
    named = [value for name in condition.find(Kind.NAME) for value in bound_to(name.text, name)]
    flags = [each for each in named if each.kind is Kind.OPERATION]
    return [each for node in (condition, *flags) for each in _comparisons(node)]


def results_of(branch: Node) -> list[Node]:
    """Returns the constants that the branch returns or assigns, on either side."""
    condition = condition_of(branch) if branch.kind is Kind.IF else branch.parts[0]
    arms = [each for each in branch.parts if each is not condition]
    found = []
    for arm in arms:
        if arm.type in ("elif_clause", "else_clause") and arm.find(Kind.IF):
            continue
        block = next(iter(arm.find(Kind.BLOCK)), arm) if arm.type == "else_clause" else arm
        while block.kind is Kind.BLOCK and len(block.parts) == 1 and block.parts[0].kind is Kind.BLOCK:
            block = block.parts[0]
        for statement in block.parts if block.kind is Kind.BLOCK else [block]:
            node = statement.inner
            if node.kind is Kind.RETURN:
                found += node.parts[:1]
            elif node.kind not in (Kind.RAISE, Kind.JUMP) and node.type != "pass_statement":
                found.append((sides_of(node)[1] if node.kind is Kind.ASSIGNMENT else None) or node)
    return [constant for each in found if (constant := constant_of(each))]


def constant_of(node: Node) -> Node | None:
    """Returns the literal that the expression comes to, through a name or a wrapper such as `Ok(1)`."""
    node = node.inner
    if node.kind is Kind.NAME and len(bound := bound_to(node.text, node)) == 1:
        node = bound[0].inner
    if node.kind is Kind.CALL and re.fullmatch(
        r"Ok|Some|Decimal|(?:frozen)?set|Set|\w+::from|Promise\.resolve", callee_of(node)
    ):
        node = next(iter(arguments_of(node)), node)
    elif node.kind is Kind.CALL and re.fullmatch(r"\.(?:to_string|to_owned|into)", callee_of(node)):
        node = node.parts[0].parts[0]
    return node if is_constant(node) and node.kind is not Kind.FUNCTION else None


def _comparisons(condition: Node) -> Iterator[Comparison]:
    for node in condition.find(Kind.OPERATION, Kind.CALL):
        if node.kind is Kind.CALL:
            name, function = last_name(callee_of(node)), node.get("function", "object")
            owner = function.parts[0] if function and function.kind is Kind.MEMBER else function
            sides = [*([owner] if owner else []), *arguments_of(node)]
            if not _MATCHING_CALL.fullmatch(name):
                continue
            operator = "==" if re.search("(?i)eq", name) else "in"
        else:
            sides, operator = node.parts, " ".join(each.text for each in node.children if not each.is_named)
            if operator not in {*_EQUAL, *_UNEQUAL, "in"}:
                continue
        constants = [constant_of(each) for each in sides]
        subjects = [side for side, constant in zip(sides, constants, strict=True) if not constant]
        for constant in filter(None, constants) if subjects else ():
            is_list, is_member = constant.kind is Kind.COLLECTION, operator.endswith("in")
            is_whole = not is_member or (is_list and not re.search("(?i)with", node.text_of("function")))
            values = frozenset(values_in([constant]))
            is_compound = is_list and (not is_member or len(constant.find(Kind.COLLECTION)) > 1)
            yield Comparison(_spelling(subjects[0]), values, is_whole, is_compound)


def _spelling(subject: Node) -> str:
    return "".join(words(subject.inner))
