"""Reads literals, calls, conditions, and what the names of a file stand for."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.words import code_of, is_docstring, names_in, words

Value = str | float
_QUOTES = re.compile(r"""\A[a-zA-Z]{0,2}#*(\"\"\"|'''|["'`/])(.*)\1[#a-z]*\Z""", re.DOTALL)
_TRUE = re.compile(r"[Tt]rue|1|notFalse|!false|1===?1|.*(?:orTrue|\|\|true)|(?:Trueor|true\|\|).*")
_FALSE = re.compile(r"[Ff]alse|0|None|null|notTrue|!true|(?:Falseand|false&&).*|.*(?:andFalse|&&false)")


def value_of(node: Node) -> Value | None:
    """Returns the value of a string or number. Escapes stay as they are written."""
    if node.kind is Kind.STRING:
        text = quoted[2] if (quoted := _QUOTES.match(node.text)) else node.text
        return text.removeprefix("^").removesuffix("$") if node.type == "regex" else text
    if node.kind is not Kind.NUMBER:
        return None
    digits = re.sub(r"_|(?:[iuf](?:\d+|size)|[nL])$", "", node.text)
    is_negative = node.previous is not None and node.previous.type == "-" and node.previous.field != "operator"
    is_negative = is_negative or (node.parent is not None and node.parent.text == f"-{node.text}")
    try:
        return (-1 if is_negative else 1) * float(int(node.text, 0) if node.text[:2] in ("0x", "0o", "0b") else digits)
    except (ValueError, OverflowError):
        return node.text


def literals_in(node: Node) -> list[Node]:
    found = node.find(Kind.STRING, Kind.NUMBER)
    return [each for each in found if not (each.parent and is_docstring(each.parent))]


def values_in(nodes: Iterable[Node]) -> set[Value]:
    return {value for node in nodes for each in literals_in(node) if (value := value_of(each)) is not None}


def truth_of(node: Node) -> bool | None:
    """Returns what a condition always comes to, if that is plain."""
    code = code_of(node.inner)
    return True if _TRUE.fullmatch(code) else False if _FALSE.fullmatch(code) else None


def arguments_of(call: Node) -> list[Node]:
    return next((child.parts for child in call.children if child.kind is Kind.ARGUMENTS), [])


def callee_of(call: Node) -> str:
    """Returns what is called, with any arguments on the way left out: `expect().to.equal`."""
    found, passed = [], call.first
    for node in call.find():
        if node.first <= passed:
            continue
        if node.kind in (Kind.ARGUMENTS, Kind.TYPE, Kind.STRING, Kind.FUNCTION, Kind.COLLECTION):
            if node.parent is call and node.kind is Kind.ARGUMENTS:
                break
            found.append("()" if node.kind is Kind.ARGUMENTS else "")
            passed = node.last
        elif not node.children and node.type not in ("new", "await"):
            found.append(node.text)
    return "".join(found)


def last_name(callee: str) -> str:
    return re.split(r"[.:]", callee)[-1].rstrip("!()")


def is_chained(call: Node) -> bool:
    """Whether a longer chain of calls starts with it."""
    node = call
    while node.parent and node.parent.kind is Kind.MEMBER and not node.previous:
        node = node.parent
    return node.parent is not None and node.parent.kind is Kind.CALL and not node.previous


def condition_of(branch: Node) -> Node | None:
    if branch.type == "conditional_expression":
        return branch.parts[1] if len(branch.parts) > 1 else None
    return branch.get("condition")


def sides_of(assignment: Node) -> tuple[Node | None, Node | None]:
    return assignment.get("left", "name", "pattern"), assignment.get("right", "value")


def name_of(definition: Node) -> str:
    """Returns the name of a function or class: its own, or else the one that it is assigned to."""
    if name := definition.text_of("name") or (definition.kind is Kind.CLASS and definition.text_of("type")):
        return name
    holder = definition.parent
    is_assigned = holder is not None and definition.field in ("value", "right")
    return last_name(holder.text_of("name", "left", "key")) if holder and is_assigned else ""


def decorators_of(definition: Node) -> list[Node]:
    """Python and Rust put them before the definition, and Java among its modifiers."""
    found = [each for child in definition.children if child.type == "modifiers" for each in child.parts]
    node = definition.previous
    while node and node.kind is Kind.DECORATOR:
        found.insert(0, node)
        node = node.previous
    return found


@functools.lru_cache(maxsize=6)
def bindings_in(tree: Tree) -> Mapping[str, list[Node]]:
    """Returns the functions and values that each name is given, anywhere in the file."""
    found = defaultdict(list)
    for node in tree.root.find(Kind.FUNCTION, Kind.ASSIGNMENT):
        target, value = sides_of(node)
        if node.kind is Kind.FUNCTION:
            found[name_of(node)].append(node)
        elif target and value and value.kind is not Kind.FUNCTION and target.inner.kind is Kind.NAME:
            found[target.text].append(value)
    return dict(found)


def bound_to(name: str, user: Node) -> list[Node]:
    """Returns what the name may stand for at that place."""
    bound = bindings_in(user.tree).get(name, [])
    return [each for each in bound if not (scope := each.enclosing(Kind.FUNCTION)) or scope.holds(user)]


def with_constants(nodes: Iterable[Node]) -> list[Node]:
    """Returns the nodes, and the values of the names that they use, two steps deep."""
    found = list(nodes)
    for _ in range(2):
        used = [each for node in found for name in sorted(names_in(node)) for each in bound_to(name, node)]
        values = (each for each in dict.fromkeys(used) if each.kind is not Kind.FUNCTION)
        found += [each for each in values if not any(node.holds(each) for node in found)]
    return found


@functools.lru_cache(maxsize=6)
def imports_in(tree: Tree) -> Mapping[str, str]:
    """Returns the module that each imported name comes from."""
    found = {}
    for node in tree.root.find(Kind.IMPORT, Kind.ASSIGNMENT):
        names, source = node, node.get("module_name", "source")
        if node.kind is Kind.ASSIGNMENT:
            target, source = sides_of(node)
            if not (target and source and re.match(r"(?:await )?(?:require|import)\(", source.text[:20])):
                continue
            names, source = target, next(iter(source.find(Kind.STRING)), None)
        for name in names.find(Kind.NAME):
            if not (source and source.holds(name)):
                whole = next((part for part in node.parts if part.holds(name)), name)
                found[name.text] = source.text.strip("'\"") if source else "".join(words(whole.get("name") or whole))
    return found
