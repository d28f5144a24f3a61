"""The functions, tests and tokens of a file, as plain text."""

from dataclasses import dataclass

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import tests_of
from resolverd.fixes.syntax.tree import Node, parse
from resolverd.fixes.syntax.values import decorators_of, name_of
from resolverd.fixes.syntax.words import words

_DECLARATIONS = ("variable_declarator", "lexical_declaration", "variable_declaration", "export_statement")


@dataclass(frozen=True)
class Definition:
    name: str
    # With the classes or modules around it, parted by dots. Titles are parted by " > ".
    qualified_name: str
    text: str
    # Offsets in characters.
    start: int
    end: int


def functions_in(path: str, text: str) -> list[Definition]:
    """Returns the functions and methods that have a name, and lie in no other that has one."""
    tree = parse(path, text)
    found = []
    for node in tree.root.find(Kind.FUNCTION) if tree else []:
        if (name := name_of(node)) and not any(map(name_of, node.ancestors(Kind.FUNCTION))):
            scopes = [name_of(each) for each in node.ancestors(Kind.CLASS)][::-1]
            if (receiver := node.get("receiver")) and (names := receiver.find(Kind.NAME)):
                scopes.append(next((each for each in names if each.type == "type_identifier"), names[-1]).text)
            whole = _declaration(node)
            start = min(each.start for each in (whole, *decorators_of(node)))
            found.append(Definition(name, ".".join([*scopes, name]), text[start : whole.end], start, whole.end))
    return found


def tests_in(path: str, text: str) -> list[Definition]:
    tree = parse(path, text)
    spans = ((test, test.nodes[0].start, test.node.end) for test in (tests_of(tree) if tree else []))
    return [Definition(test.name, test.qualified_name, text[start:end], start, end) for test, start, end in spans]


def words_of_code(path: str, text: str) -> list[str]:
    """Returns the tokens without comments, docstrings and annotations, so that texts that behave alike are equal."""
    return list(words(tree.root)) if (tree := parse(path, text)) else text.split()


def _declaration(function: Node) -> Node:
    node = function.parent if function.parent and not function.get("name") else function
    while node.parent and node.parent.type in _DECLARATIONS and (node is function or len(node.parent.parts) == 1):
        node = node.parent
    return node
