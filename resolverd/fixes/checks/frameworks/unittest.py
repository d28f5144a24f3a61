"""`python -m unittest`. Its verbose lines name the tests, and the blocks at the end say which of them failed."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import replace

from resolverd.fixes.checks.frameworks.base import CUT, Plan, Reading, Request, fits, refusal
from resolverd.fixes.checks.frameworks.calls import Call, Edit
from resolverd.fixes.checks.frameworks.traces import split_python
from resolverd.fixes.checks.test_result import Status, TestResult

# A docstring's first line goes on a line of its own. Before 3.11, a test with a failed subtest does not end its line.
_TITLE = r"([\w.]+) \(([\w.<>]*)\)"
_START = re.compile(rf"(?:^|(?<= \.\.\. )){_TITLE}(?:\n(?![\w.]+ \([\w.]+\) ).*?)? \.\.\. ", re.MULTILINE)
# The test's own output may come before it, and the verdict of the next class's setUpClass after it.
_VERDICT = re.compile(r"^ok$|(skipped ['\"].*['\"]|expected failure)$|(unexpected success)$", re.MULTILINE)
_BLOCK = re.compile(r"^={70}\n(?=(?:FAIL|ERROR|UNEXPECTED SUCCESS): )", re.MULTILINE)
_END = re.compile(r"^-{70}\nRan (\d+) tests? in .*\n", re.MULTILINE)
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def plan(request: Request) -> Plan | None:
    calls = [call for call in request.calls if _is_unittest(call)]
    if not calls:
        return None
    flags = [word for each in dict.fromkeys(test.selector for test in request.only or ()) for word in _pattern(each)]
    # Our patterns would widen the command's own. And a run that finds no test fails, which would stop the next.
    is_focused = fits(flags) and len(calls) == 1 and not any(text.startswith("-k") for text in calls[0].texts)
    edits = [Edit(call.words[-1], ["-v", *(flags if is_focused else [])]) for call in calls]
    return Plan(edits=edits, calls=calls, is_focused=is_focused)


def _is_unittest(call: Call) -> bool:
    python = call.of(r"(?:python|pypy)[\d.]*|coverage")
    return python is not None and " -m unittest " in f"{' '.join(python.texts)} "


def _pattern(selector: str) -> list[str]:
    return ["-k", f"*{glob.escape(selector.removesuffix(CUT))}{'*' if selector.endswith((CUT, '.')) else ''}"]


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    *runs, rest = _END.split(output)
    if _START.search(rest):
        return Reading(None)
    if not runs:
        return refusal(output, plan, "error: unrecognized arguments")
    tests: list[TestResult] = []
    for text, count in zip(runs[::2], runs[1::2], strict=True):
        found = _read_run(text)
        if len(found) < int(count) and len(_START.findall(text)) < int(count):
            return Reading(None)
        tests += found
    folders = list(_import_folders(plan))
    files = {owner: _file_of(request, folders, owner) for owner in {test.file for test in tests}}
    return Reading([replace(test, file=files[test.file]) for test in tests])


def _read_run(text: str) -> list[TestResult]:
    progress, *blocks = _BLOCK.split(text)
    tests: dict[str, TestResult] = {}
    parts = _START.split(progress)
    for name, owner, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        # A skipped subtest has an indented line, and the test goes on.
        verdict = _VERDICT.search("\n".join(line for line in after.splitlines() if not line.startswith(f"  {name} (")))
        is_skipped, is_surprise = verdict.groups() if verdict else (None, None)
        test = _test(name, owner, Status.SKIPPED if is_skipped else Status.PASSED)
        tests[test.id] = replace(test, status=Status.FAILED, error="Unexpected success") if is_surprise else test
    for block in blocks:
        if title := re.match(rf"[A-Z ]+: {_TITLE}", block):
            test = _test(title[1], title[2], Status.FAILED)
            error, trace = split_python(block.partition(f"\n{'-' * 70}\n")[2].partition("\nStdout:\n")[0])
            earlier = tests.get(test.id, test)
            cases = (*earlier.failed_cases, *block[title.end() :].partition("\n")[0].strip().splitlines())
            error, trace = f"{earlier.error}\n{error}", f"{earlier.trace}\n{trace}"
            tests[test.id] = replace(test, error=error, trace=trace, failed_cases=cases)
    return list(tests.values())


def _test(name: str, owner: str, status: Status) -> TestResult:
    """`file` holds a dotted name for now."""
    # Since 3.11 the brackets hold the test's name too.
    owner = owner.removesuffix(f".{name}")
    if owner.startswith("unittest.loader."):
        is_broken = owner.endswith("_FailedTest")
        return TestResult(id=name, name=name, file=name, status=status, is_load_error=is_broken, selector=f"{name}.")
    full = f"{owner}.{name}".lstrip(".")
    selector = f"{owner}." if name in _FIXTURES else full
    return TestResult(id=full, name=name, file=owner, status=status, selector=selector)


def _import_folders(plan: Plan) -> Iterator[str]:
    """Any word may be the folder that discovery starts in, and imports from."""
    for call in plan.calls:
        yield from (os.path.join(call.folder, text.rpartition("=")[2]) for text in (*call.texts, "", "src"))


def _file_of(request: Request, folders: list[str], dotted: str) -> str:
    parts = dotted.split(".")
    for length in range(len(parts), 0, -1):
        for folder in folders:
            if os.path.isfile(request.root / (file := os.path.join(folder, *parts[:length]) + ".py")):
                return request.relative(os.path.normpath(file))
    return ""
