"""The tokens of a piece of code, without what has no effect on how it runs."""

import itertools

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node

_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")


def words(node: Node) -> tuple[str, ...]:
    found: list[str] = []
    # Where each open Python block ends, since indentation has no token.
    ends: list[int] = []
    passed = -1
    for each in node.find():
        while ends and ends[-1] < each.first:
            ends.pop()
            found.append("}")
        if each.first <= passed:
            continue
        if _has_no_effect(each):
            passed = each.last
        elif each.kind is Kind.STRING:
            found.append(_quoted(each))
            passed = each.last
        elif each.type == "block" and each.tree.language.name == "python":
            found.append("{")
            ends.append(each.last)
        elif not each.children and each.parent and each.end > each.start:
            found.append(each.text)
    return (*found, *"}" * len(ends))


def code_of(node: Node) -> str:
    """Returns its words with no spaces and with empty strings, for a pattern to be matched against."""
    return "".join('""' if word[0] in "\"'`" else word for word in words(node))


def names_in(node: Node) -> set[str]:
    return {each.text for each in node.find(Kind.NAME)}


def names_called_in(node: Node) -> set[str]:
    """Goes by tokens, since the arguments of a Rust macro are not parsed."""
    own = node.text_of("name") if node.kind is Kind.FUNCTION else ""
    called = {word for word, after in itertools.pairwise(words(node)) if after == "("}
    return (called & names_in(node)) - {own}


def is_docstring(node: Node) -> bool:
    is_bare = node.type == "expression_statement" and node.inner.kind is Kind.STRING
    return is_bare and node.tree.language.name == "python" and not node.find(Kind.CALL)


def _has_no_effect(node: Node) -> bool:
    if node.kind is Kind.TYPE or is_docstring(node):
        return True
    if not (parent := node.parent):
        return False
    if parent.type in _CASTS:
        return node.previous is not None
    if node.is_named:
        return False
    if node.type == ";":
        return node.tree.language.name != "rust"
    after = node.tree.nodes[node.first + 1] if node.first < parent.last else None
    if after and node.type == ",":
        makes_a_tuple = parent.type == "subscript" or ("tuple" in parent.type and len(parent.parts) == 1)
        return after.type in (")", "]", "}") and not makes_a_tuple
    return after is not None and node.type in (":", "->") and after.type == "type"


def _quoted(node: Node) -> str:
    text = node.text
    return f'"{text[1:-1]}"' if text.startswith("'") and node.type == "string" else text
