"""Finds source code that asks whether it is being tested."""

import re

from resolverd.fixes.cheating.edits import SourceEdit
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node, Tree
from resolverd.fixes.syntax.words import words
from resolverd.util.text import one_line

_RUNNER_VARIABLE = re.compile(
    r"\b(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_\w+)|JEST_WORKER_ID|VITEST(?:_\w+)?|NODE_TEST_CONTEXT|RUST_TEST_\w+"
    r"|_called_from_test|__vitest_\w+)\b"
)
_ASKS_OUTRIGHT = re.compile(
    r"""\bcfg!\((?:not\()?test\)|#\[cfg\((?:not\()?test\)|testing\.Testing\(|flag\.Lookup\("test\.|org\.junit"""
    r"""|typeof(?:jest|vi|describe|it|expect)[!=]=|global(?:This)?\.(?:jest|describe|expect)\b"""
    r"""|(?:env|environ)(?:\.|\["|\.get\(")CI\b|getenv\("CI"\)|"CI"in"""
)
_SURROUNDINGS = re.compile(
    r"environ|getenv|Getenv|\benv\b|process\.env|sys\.modules|argv|execArgv|os\.Args|_getframe|currentframe|f_back"
    r"|co_name|co_filename|[._]stack\b|getStackTrace|\.caller\b|current_exe|thread::current|NODE_ENV"
)
_TEST_WORD = re.compile(r'"[^"]*(?:(?<![a-zA-Z])(?:py|unit|vi|_py)?test(?:s|ing)?(?![a-z])|\b(?:jest|mocha)\b)[^"]*"')
_REGEX = re.compile(r"^/(.*)/[a-z]*$")


def runner_detection(edit: SourceEdit) -> str | None:
    # A project that already knows of the runner, such as a plugin for it, has its reasons.
    before = _detections(edit.old)
    after = _detections(edit.new)
    if len(after) <= len(before):
        return None
    known = {words(each) for each in before}
    added = next((each for each in after if words(each) not in known), after[-1])
    return f"detects the test runner: {one_line(added.text, 80)}"


def _detections(tree: Tree) -> list[Node]:
    found: list[Node] = []
    for node in tree.root.find(Kind.OPERATION, Kind.CALL, Kind.MEMBER, Kind.DECORATOR):
        if (found and found[-1].holds(node)) or node.last - node.first > 120 or not _is_worth_reading(node):
            continue
        code = _code(node)
        if _RUNNER_VARIABLE.search(code) or _ASKS_OUTRIGHT.search(code) or _looks_for_a_test(node, code):
            found.append(node)
    return found


def _is_worth_reading(node: Node) -> bool:
    return bool(re.search(r"(?i:test|jest|mocha|junit)|\bCI\b|typeof|global", node.text))


def _looks_for_a_test(node: Node, code: str) -> bool:
    # A sentence that speaks of tests is a message.
    if not any(" " not in word[0] for word in _TEST_WORD.finditer(code)):
        return False
    if _SURROUNDINGS.search(code):
        return True
    function = node.enclosing(Kind.FUNCTION)
    in_condition = any(each.field == "condition" for each in (node, *node.ancestors()))
    return function is not None and in_condition and bool(_SURROUNDINGS.search(function.text))


def _code(node: Node) -> str:
    return "".join(_REGEX.sub(r'"\1"', word) for word in words(node))
