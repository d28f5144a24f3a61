"""JUnit XML: the files that a check's `results` names, and the reading that Maven and Gradle share."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request
from resolverd.fixes.checks.frameworks.traces import split_python, split_stack
from resolverd.fixes.checks.test_result import Status, TestResult

_MAX_BYTES = 128 << 20
_ASSERTION = re.compile(r"[\w.]*\.(?:AssertionError|AssertionFailedError|ComparisonFailure|MultipleFailuresError)\b")


def plan(request: Request) -> Plan | None:
    return Plan(old_reports=reports(request, request.results)) if request.results else None


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    return read_new(request, plan, request.results)


def reports(request: Request, *patterns: str) -> dict[Path, int]:
    """Returns each file's time of change, which unlike its modification time cannot be carried over by a copy."""
    found = (name for each in patterns for name in glob.glob(each, root_dir=request.root, recursive=True))
    return {file: file.stat().st_ctime_ns for name in found if (file := request.root / name).is_file()}


def read_new(request: Request, plan: Plan, *patterns: str) -> Reading | None:
    files = sorted(file for file, time in reports(request, *patterns).items() if plan.old_reports.get(file) != time)
    if any(file.stat().st_size > _MAX_BYTES for file in files):
        return Reading(None)
    try:
        roots = [ElementTree.parse(file).getroot() for file in files]
    except (ElementTree.ParseError, OSError, LookupError, ValueError):
        return Reading(None)
    suites = [root for root in roots if root.tag in ("testsuite", "testsuites")]
    return Reading([test for suite in suites for test in _tests(request, suite, [], "")]) if suites else None


def _tests(request: Request, suite: ElementTree.Element, titles: list[str], file: str) -> Iterator[TestResult]:
    for child in suite:
        if child.tag == "testsuite":
            yield from _tests(request, child, [*titles, child.get("name", "")], child.get("file", file))
        elif child.tag == "testcase":
            yield _result(
                request, child, titles or [suite.get("name", "")], child.get("file") or suite.get("file", file)
            )


def _result(request: Request, case: ElementTree.Element, titles: Iterable[str], file: str) -> TestResult:
    name, owner = case.get("name", ""), case.get("classname", "")
    problems = [child for child in case if child.tag in ("failure", "error")]
    # Node marks a test that is still to do as both skipped and failed.
    status = Status.SKIPPED if case.find("skipped") is not None else Status.FAILED if problems else Status.PASSED
    failures = [_failure(problem) for problem in problems] if status is Status.FAILED else []
    function = re.sub(r"(?<=\w)(?:\(.*\))?(?:\[.*\])?$", "", name) if re.match(r"\w+[(\[]", name) else name
    # pytest calls its one suite by its own name.
    parts = [title for title in titles if title not in (owner, "pytest")]
    return TestResult(
        id=" > ".join(filter(None, [*parts, owner, name])),
        name=function,
        file=os.path.normpath(request.relative(file)) if file else "",
        status=status,
        error="\n".join(error for error, _ in failures),
        trace="\n".join(trace for _, trace in failures),
        is_load_error=any(problem.get("message") == "collection failure" for problem in problems),
        selector=f"{owner}#{function}",
    )


def _failure(problem: ElementTree.Element) -> tuple[str, str]:
    text, message, kind = problem.text or "", problem.get("message", ""), problem.get("type", "")
    if explained := re.findall(r"^E {3,}(.*)", text, re.MULTILINE):
        error = re.sub(r"^assert ", "AssertionError: assert ", "\n".join(explained))
        return error, "\n".join(re.findall(r"^\S+:\d+:.*", text, re.MULTILINE))
    error, trace = (split_python if "Traceback (most recent" in text else split_stack)(text)
    if message.strip() and message.strip().splitlines()[0] not in error:
        error = f"{kind}: {message}\n{error}".removeprefix(": ")
    error = error.strip() or kind
    return f"AssertionError{error[found.end() :]}" if (found := _ASSERTION.match(error)) else error, trace
