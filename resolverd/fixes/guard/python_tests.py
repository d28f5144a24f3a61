"""Whether an edit weakens a Python test module, judged by its syntax tree so that reformatting does not count."""

import ast
import re
import warnings

from resolverd.util.text import one_line

# Names by which a test runner is steered, rather than given one more test.
_HOOKS = re.compile(r"load_tests|pytest_\w+|__(?:call|getattr|getattribute)__")
_Import = ast.Import | ast.ImportFrom
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def python_weakening(old: list[ast.stmt], new: list[ast.stmt]) -> str | None:
    """Returns how `new` weakens `old`. All that was there must remain, and additions may only define new names."""
    taken = {name for node in old for name in _names(node)}
    if _imported(old) - _imported(new) or any(name in taken for name, _ in _imported(new) - _imported(old)):
        return "changes what an existing test imports"
    unmatched = [node for node in new if not isinstance(node, _Import)]
    for was in old:
        if isinstance(was, _Import | ast.Pass) or _is_docstring(was):
            continue
        now = next((node for node in unmatched if _is_counterpart(was, node)), None)
        if now is None:
            return f"changes or removes {_describe(was)}"
        unmatched.remove(now)
        if isinstance(was, _Definition) and isinstance(now, _Definition) and (why := _definition_weakening(was, now)):
            return why
    for node in unmatched:
        names = _names(node)
        harmless = names and not any(name in taken or _HOOKS.fullmatch(name) for name in names)
        harmless = harmless and not _takes_over(node)
        if not harmless and not _is_docstring(node) and not ast.unparse(node).startswith("if __name__ =="):
            return f"adds code that could change how existing tests run: {one_line(ast.unparse(node), 80)}"
    return None


def _definition_weakening(was: _Definition, now: _Definition) -> str | None:
    def head(node: _Definition) -> list[str]:
        return [
            ast.dump(child) for child in ast.iter_child_nodes(node) if child not in (*node.body, *node.decorator_list)
        ]

    decorators = len(was.decorator_list) == len(now.decorator_list) and all(
        map(_only_gains_cases, was.decorator_list, now.decorator_list)
    )
    if type(was) is not type(now) or head(was) != head(now) or not decorators:
        return f"changes {_describe(was)}"
    if isinstance(was, ast.ClassDef):
        return python_weakening(was.body, now.body)
    # More assertions among a test's statements, and anything after them, take nothing from what it asked.
    wanted, is_test = [ast.dump(node) for node in was.body if not _is_docstring(node)], was.name.startswith("test")
    for node in now.body:
        if wanted and ast.dump(node) == wanted[0]:
            del wanted[0]
        elif not _is_docstring(node) and not (
            is_test and (not wanted or re.match(r"(?:self\.)?assert", ast.unparse(node)))
        ):
            return f"changes {_describe(was)}"
    return f"changes {_describe(was)}" if wanted else None


def _only_gains_cases(was: ast.expr, now: ast.expr) -> bool:
    """Whether the expression is the same but for items added to its lists, as when a parametrized test grows."""
    if isinstance(was, ast.List | ast.Tuple) and isinstance(now, ast.List | ast.Tuple):
        return set(map(ast.dump, was.elts)) <= set(map(ast.dump, now.elts))
    if isinstance(was, ast.Call) and isinstance(now, ast.Call) and len(was.args) == len(now.args):
        rest = [[ast.dump(part) for part in (call.func, *call.keywords)] for call in (was, now)]
        return rest[0] == rest[1] and all(map(_only_gains_cases, was.args, now.args))
    return ast.dump(was) == ast.dump(now)


def _is_counterpart(was: ast.stmt, now: ast.stmt) -> bool:
    if isinstance(was, _Definition):
        return isinstance(now, _Definition) and now.name == was.name
    if isinstance(was, ast.Assign) and isinstance(now, ast.Assign):
        same = list(map(ast.dump, was.targets)) == list(map(ast.dump, now.targets))
        return same and _only_gains_cases(was.value, now.value)
    return ast.dump(was) == ast.dump(now)


def _takes_over(node: ast.stmt) -> bool:
    """Whether it is a fixture that applies itself to every test, or overrides one of TestCase's own methods."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    overrides = node.col_offset > 0 and re.fullmatch(
        r"run|fail|assert(?:Not)?(?:Equal|True|False|In|Is|Raises)\w*", node.name
    )
    return bool(overrides) or any("autouse=True" in ast.unparse(decorator) for decorator in node.decorator_list)


def _names(node: ast.stmt) -> list[str]:
    """Returns the names that the statement defines, or an empty list if it does anything else."""
    if isinstance(node, _Definition):
        return [node.name]
    if isinstance(node, _Import):
        return [name for name, _ in _imported([node])]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return names if len(names) == len(targets) else []


def _imported(body: list[ast.stmt]) -> set[tuple[str, str]]:
    return {
        (alias.asname or alias.name, f"{getattr(node, 'module', '')}:{alias.name}")
        for node in body
        if isinstance(node, _Import)
        for alias in node.names
    }


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _describe(node: ast.stmt) -> str:
    return f"the existing {node.name}" if isinstance(node, _Definition) else f"`{one_line(ast.unparse(node), 60)}`"


def parse_python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None
