"""pytest, through a plugin. Its JUnit XML has no exact ids, goes to a single file, and cannot select tests."""

import re
from collections.abc import Sequence

from resolverd.fixes.checks.frameworks import hooked
from resolverd.fixes.checks.frameworks.base import CUT, Plan, Reading, Request
from resolverd.fixes.checks.test_result import Status, TestResult

_PLUGIN = "_resolverd_results"
_BROKEN_CONFTEST = re.compile(r"^ImportError while loading conftest '(.+)'\.\n((?:.+\n)*)", re.MULTILINE)


def plan(request: Request) -> Plan:
    wanted = None
    if request.only is not None:
        starts = [each.selector.removesuffix(CUT) for each in request.only if not _is_one_function(each)]
        wanted = {
            "files": sorted({each.file for each in request.only}),
            "names": [each.selector for each in request.only],
            "starts": ["" if start == "." else start for start in starts],
        }
    hooked.install(request, {"pytest_plugin.py": f"{_PLUGIN}.py"}, wanted)
    endings = {"PYTEST_PLUGINS": f",{_PLUGIN}", "PYTHONPATH": f":{request.folder}"}
    return Plan(endings=endings, is_focused=wanted is not None)


def _is_one_function(test: TestResult) -> bool:
    return "::" in test.selector and not test.is_load_error and not test.selector.endswith(CUT)


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    # A script has set PYTHONPATH anew, or Python ignores it or is too old.
    if re.search(rf"No module named '?{_PLUGIN}|{_PLUGIN}\.py\", line \d+\n", output):
        return Reading(None, is_refused=True)
    runs = [report for _, report in hooked.reports(request)]
    if None in runs:
        return Reading(None)
    # The workers of xdist end in any order.
    tests = [_result(**test) for run in runs for test in sorted(run, key=lambda test: test["id"])]
    if not runs and (broken := _BROKEN_CONFTEST.search(output)):
        return Reading([_broken_conftest(request.relative(broken[1]), broken[2])])
    return Reading(tests) if runs else None


def _result(
    *,
    id: str,
    selector: str,
    status: str,
    error: str,
    trace: str,
    is_load_error: bool = False,
    failed_cases: Sequence[str] = (),
) -> TestResult:
    return TestResult(
        id=id,
        name=selector.rpartition("::")[2],
        file=id.partition("::")[0],
        status=Status(status),
        error=error,
        trace=trace,
        failed_cases=tuple(failed_cases),
        is_load_error=is_load_error,
        selector=selector,
    )


def _broken_conftest(file: str, text: str) -> TestResult:
    """pytest stops at this before it configures any plugin."""
    error = "\n".join(re.findall(r"^E {3}(\S.*)", text, re.MULTILINE))
    trace = "\n".join(re.findall(r"^\S+:\d+: in .*", text, re.MULTILINE))
    return TestResult(id=file, name=file, file=file, status=Status.FAILED, error=error, trace=trace, is_load_error=True)
