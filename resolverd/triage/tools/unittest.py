"""Python's unittest."""

import re

from resolverd.triage.model import Totals
from resolverd.triage.tools.base import END, Hit, Reader, Tool, ToolKind, Trigger
from resolverd.triage.tools.pytest_traceback import Traceback

_TITLE = r"(?<![^\s\]|])(?:FAIL|ERROR): (?P<name>\w\S*) \((?P<where>[\w.]+)\)(?P<subtest> [(\[].*)?$"


def _failure(hit: Hit) -> Reader:
    name, where, subtest = hit.match.groups("")
    # Before Python 3.11, the name is not repeated in the brackets.
    traceback = Traceback((where if where.endswith(f".{name}") else f"{where}.{name}") + subtest)
    has_begun = False
    for _ in range(2000):
        line = yield
        if line is END or line.text.startswith("=" * 70) or (has_begun and line.text.startswith("-" * 70)):
            break
        if not has_begun and line.tool:
            break
        has_begun = has_begun or line.text.startswith("-" * 70)
        traceback.feed(line, hit.line.indent)
    return [traceback.diagnostic("unittest")] if has_begun else []


def _totals(hit: Hit) -> Reader:
    while not (line := (yield)).text and line is not END:
        pass
    skipped = re.search(r"skipped=(\d{1,9})", line.text)
    return [Totals("unittest", int(hit.match[1]) - (int(skipped[1]) if skipped else 0))]


TOOL = Tool(
    name="unittest",
    kind=ToolKind.TESTS,
    triggers=(
        Trigger([r"FAIL: \w", r"ERROR: \w{1,200} \("], _TITLE, _failure),
        Trigger([r"Ran \d+ test"], r"(?<!\S)Ran (\d{1,9}) tests? in \d[\d.]*s$", _totals),
    ),
    front_page="https://docs.python.org/3/library/unittest.html",
    check="python -m unittest",
)
