"""What Maven and Gradle share: JUnit XML in each module's build folder, and the errors of a compiler."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from resolverd.fixes.checks.frameworks import junit
from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request
from resolverd.fixes.checks.test_result import Status, TestResult

# As Maven, javac and kotlinc print them.
_COMPILE_ERROR = re.compile(
    r"^(?:\[ERROR\] |e: (?:file://)?)?(/.+?\.(?:java|kt)):"
    r"(?:\[(\d+),\d+\]|(\d+):(?: error:|\d+)) (.*(?:\n +symbol:.*)?)",
    re.M,
)


def in_modules(*patterns: str) -> list[str]:
    """`**` would search all of node_modules and the like."""
    return [f"{'*/' * depth}{pattern}" for depth in range(4) for pattern in patterns]


def selection(request: Request) -> list[tuple[str, str]]:
    """Returns classes and methods. A method is empty where its test has a display name. All is empty if a class has."""
    found = {(test.selector.partition("#")[0], test.selector.partition("#")[2]) for test in request.only or ()}
    if not all(test.file and test.selector and "#" in test.selector for test in request.only or ()):
        return []
    return sorted({(owner, method if method.isidentifier() else "") for owner, method in found})


def read(request: Request, plan: Plan, output: str, patterns: Sequence[str]) -> Reading | None:
    reading = junit.read_new(request, plan, *patterns)
    if reading and reading.tests is None:
        return reading
    tests = reading.tests or () if reading else ()
    files = {owner: _file_of(request, plan, owner) for owner in {test.selector.partition("#")[0] for test in tests}}
    found = [replace(test, file=files[test.selector.partition("#")[0]]) for test in tests]
    broken: dict[str, dict[tuple[str, str], None]] = {}
    for file, line, other_line, message in _COMPILE_ERROR.findall(output):
        broken.setdefault(request.relative(file), {})[" ".join(message.split()), line or other_line] = None
    for file, errors in broken.items():
        error, trace = "\n".join(each for each, _ in errors), "\n".join(f"    at {file}:{line}" for _, line in errors)
        test = TestResult(id=file, name=file, file=file, status=Status.FAILED, is_load_error=True)
        found.append(replace(test, error=error, trace=trace))
    # A focused build that finds none of its tests writes no report.
    return Reading(found if found or (plan.is_focused and "BUILD SUCCESS" in output) else None)


def _file_of(request: Request, plan: Plan, owner: str) -> str:
    if not re.fullmatch(r"[\w.$]+", owner):
        return ""
    path = owner.partition("$")[0].replace(".", "/")
    for pattern in in_modules(f"src/*/*/{path}.*"):
        if files := junit.reports(request, pattern):
            return os.path.relpath(min(files), request.root)
    return ""
