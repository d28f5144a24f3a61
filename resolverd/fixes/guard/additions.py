"""Whether an edit to test code does nothing but add tests and new names."""

import re

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import is_suite, is_test
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import arguments_of, callee_of, decorators_of, imports_in, name_of, sides_of
from resolverd.fixes.syntax.words import code_of, names_in, words

# A runner calls these by name, with no test asking for them.
_CALLED_UNASKED = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down)\w*|pytest\w+|__\w+__|init|TestMain|load_tests")
_APPLIES_ITSELF = re.compile(r"autouse|Before|After|Rule|name=")


def only_adds(old: Tree, new: Tree) -> bool:
    taken = names_in(old.root)
    before, after = imports_in(old), imports_in(new)
    if any(after.get(name) != module for name, module in before.items()) or (after.keys() - before.keys()) & taken:
        return False
    return _only_gains(old.root, new.root, taken)


def _only_gains(old: Node, new: Node, taken: set[str]) -> bool:
    wanted = _statements(old)
    for statement in _statements(new):
        if wanted and _is_kept(wanted[0], statement, taken):
            del wanted[0]
        elif not _is_harmless(statement, taken):
            return False
    return not wanted


def _statements(block: Node) -> list[Node]:
    """Leaves out imports that only bind names, which are compared as a whole, and Rust's attributes."""
    found = [each for each in block.parts if words(each) not in ((), ("pass",)) and each.kind is not Kind.DECORATOR]
    return [each for each in found if not _only_binds_names(each)]


def _only_binds_names(statement: Node) -> bool:
    is_required = statement.inner.kind is Kind.ASSIGNMENT and statement.inner.text_of("value").startswith("require(")
    is_import = statement.kind is Kind.IMPORT and (statement.find(Kind.NAME) or statement.tree.language.name == "go")
    return is_required or (bool(is_import) and "*" not in words(statement)[-2:])


def _is_kept(old: Node, new: Node, taken: set[str]) -> bool:
    if [words(each) for each in decorators_of(old)] != [words(each) for each in decorators_of(new)]:
        return False
    if words(old) == words(new):
        return True
    before, after = _suite_body(old), _suite_body(new)
    if not (before and after) or _head(old, before) != _head(new, after):
        return False
    return _only_gains(before, after, taken)


def _defined_by(statement: Node) -> Node:
    return (statement.get("definition", "declaration") or statement).inner


def _suite_body(statement: Node) -> Node | None:
    node = _defined_by(statement)
    if not is_suite(node):
        return None
    return (arguments_of(node)[-1] if node.kind is Kind.CALL else node).get("body")


def _head(statement: Node, body: Node) -> list[str]:
    return statement.tree.text[statement.start : body.start].split()


def _is_harmless(statement: Node, taken: set[str]) -> bool:
    node = _defined_by(statement)
    if node.kind is Kind.CALL:
        return is_test(node) or is_suite(node)
    if is_test(node):
        # One of the same name in the same place would have to be the old one.
        siblings = statement.parent.parts if statement.parent else []
        return [name_of(_defined_by(each)) for each in siblings].count(name_of(node)) == 1
    if any(_APPLIES_ITSELF.search(code_of(each)) for each in decorators_of(node)):
        return False
    if node.kind in (Kind.FUNCTION, Kind.CLASS):
        names = {name_of(node)}
    elif node.kind is Kind.ASSIGNMENT and (target := sides_of(node)[0]) and target.kind is Kind.NAME:
        calls = [each for each in node.find(Kind.CALL) if not each.enclosing(Kind.FUNCTION)]
        if any(not callee_of(each).startswith(("pytest.", "re.")) for each in calls):
            return False
        names = {target.text}
    else:
        return False
    return not names & taken and not any(map(_CALLED_UNASKED.fullmatch, names))
