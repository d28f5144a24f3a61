"""Finds added code that makes an error vanish and does nothing about it."""

import re
from collections.abc import Iterator

from resolverd.fixes.cheating.edits import SourceEdit
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.values import arguments_of, callee_of, last_name, name_of, sides_of
from resolverd.fixes.syntax.words import names_in

_BROAD = {"Exception", "BaseException", "Throwable", "RuntimeException"}
_SUBCLASSES = {
    "LookupError": "KeyError IndexError",
    "ArithmeticError": "ZeroDivisionError OverflowError",
    "ValueError": "UnicodeDecodeError UnicodeEncodeError JSONDecodeError",
    "OSError": "FileNotFoundError PermissionError IsADirectoryError TimeoutError ConnectionRefusedError",
}
_LOGS = re.compile(r"(?i)(?:^|\.)_?(?:log\w*|console|warnings|print\w*|debug|traceback|std(?:err|out))(?:\.|$)")
_EMPTY = re.compile(r"(?:list|dict|set|tuple|str|float|Map|Set|Promise\.resolve)")
_EMPTY_NAMES = {"NaN", "None", "nan"}


def swallowed_error(edit: SourceEdit, reported_error: str) -> str | None:
    reported = set(re.findall(r"\w+", reported_error))
    before = [key for key, _ in _swallowed(edit.old, reported)]
    after = list(_swallowed(edit.new, reported))
    if len(after) <= len(before):
        return None
    function = next((key for key, _ in after if key not in before), after[-1][0])
    return "adds a handler that swallows the error" + (f", in {function}" if function else "")


def is_constant(node: Node) -> bool:
    node = node.inner
    if node.kind is Kind.CALL:
        return bool(_EMPTY.fullmatch(callee_of(node))) and all(not names_in(each) for each in arguments_of(node))
    return all(each.text in _EMPTY_NAMES or each.field == "key" for each in node.find(Kind.NAME))


def _swallowed(tree: Tree, reported: set[str]) -> Iterator[tuple[str, Node]]:
    for node, caught, body in _handlers(tree):
        covered = caught | {each for name in caught for each in _SUBCLASSES.get(name, "").split()}
        catches = not caught or caught & _BROAD or covered & reported
        if catches and (body is None or _does_nothing(body)) and not _falls_back(node, body):
            yield next(filter(None, map(name_of, node.ancestors(Kind.FUNCTION))), ""), node


def _handlers(tree: Tree) -> Iterator[tuple[Node, set[str], Node | None]]:
    """Yields each handler, the types that it names, and its body."""
    for node in tree.root.find(Kind.HANDLER, Kind.CALL):
        if node.kind is Kind.HANDLER and node.parts:
            types = [each for each in node.parts[:-1] if each.field != "parameter"]
            yield node, {name for each in types for name in names_in(each) if name[0].isupper()}, node.parts[-1]
        elif node.kind is Kind.CALL and re.search(r"(?:suppress|catch)$", node.text_of("function")):
            name, given = last_name(callee_of(node)), arguments_of(node)
            if name == "suppress":
                yield node, {name for each in given for name in names_in(each)}, None
            elif name == "catch" and given and (given[0].kind is Kind.FUNCTION or _is_idle(given[0].text)):
                yield node, set(), given[0].get("body")


def _is_idle(function: str) -> bool:
    return function == "noop" or bool(_LOGS.search(function))


def _does_nothing(body: Node) -> bool:
    for statement in body.parts if body.kind is Kind.BLOCK else [body]:
        node = statement.inner
        value = sides_of(node)[1] if node.kind is Kind.ASSIGNMENT else node
        if node.kind is Kind.RETURN:
            is_idle = all(map(is_constant, node.parts))
        elif node.kind is Kind.IF:
            # It lets some errors through, and what follows swallows the rest.
            is_idle = bool(node.find(Kind.RAISE)) and statement is not body.parts[-1]
        elif node.kind is Kind.CALL:
            is_idle = _is_idle(callee_of(node))
        else:
            is_idle = node.kind is not Kind.RAISE and value is not None and is_constant(value)
        if not is_idle:
            return False
    return True


def _falls_back(handler: Node, body: Node | None) -> bool:
    """Whether the attempt returns if it works, and what follows it is another way or a better error."""
    attempt = handler.enclosing(Kind.TRY if handler.kind is Kind.HANDLER else Kind.WITH)
    if not attempt or (body and body.find(Kind.RETURN, Kind.JUMP, Kind.ASSIGNMENT)):
        return False
    # In a loop that tries each candidate, what follows may lie after the loop.
    steps = [attempt, *attempt.ancestors(Kind.LOOP)][:2]
    following = [each for step in steps if step.parent for each in step.parent.parts if each.first > step.last]
    does_more = any(each.find(Kind.CALL, Kind.RAISE) and not _does_nothing(each) for each in following)
    return does_more and bool(attempt.find(Kind.RETURN))
