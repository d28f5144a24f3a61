"""vitest, jest and `node --test`. Node loads a hook that adds their flags, so no package script need be understood."""

import json
import re
import shlex
import shutil
from collections.abc import Sequence
from typing import Any

from resolverd.fixes.checks.frameworks import hooked, jest
from resolverd.fixes.checks.frameworks.base import CUT, Plan, Reading, Request, fits, pattern_for
from resolverd.fixes.checks.frameworks.traces import split_stack
from resolverd.fixes.checks.test_result import Status, TestResult
from resolverd.util.text import text_of, without_escapes

_HOOKS = ("preload.cjs", "vitest_reporter.mjs", "node_reporter.mjs")
_REFUSAL = re.compile(
    r"(?:Unknown option|Unrecognized option|Unrecognized CLI Param|Expected a single value|bad option)[\s\S]{0,200}?"
    r"(?:reporter|bail|coverage|json|outputFile|passWithNoTests|[nN]ame-?[pP]attern)|Failed to load custom Reporter"
)


def plan(request: Request) -> Plan:
    wanted = _wanted(request)
    hooked.install(request, {name: name for name in _HOOKS}, wanted)
    option = f" --require {json.dumps(str(request.folder / _HOOKS[0]), ensure_ascii=False)}"
    variables = {}
    # A script such as `NODE_OPTIONS=--experimental-vm-modules jest` drops ours, so `node` itself puts it back.
    manifests = (text_of(request.root / folder / "package.json") for folder in {call.folder for call in request.calls})
    if any("NODE_OPTIONS" in text for text in manifests) and (
        node := shutil.which("node", path=request.env.get("PATH"))
    ):
        (launcher := request.folder / "bin/node").parent.mkdir()
        options = f'NODE_OPTIONS="$NODE_OPTIONS"{shlex.quote(option)}'
        launcher.write_text(f'#!/bin/sh\n{options} exec {shlex.quote(node)} "$@"\n')
        launcher.chmod(0o700)
        variables["PATH"] = f"{launcher.parent}:{request.env.get('PATH', '')}"
    return Plan(endings={"NODE_OPTIONS": option}, variables=variables, is_focused=wanted is not None)


def _wanted(request: Request) -> dict[str, Any] | None:
    only = request.only or ()
    files = sorted({str(request.seen_at / test.file) for test in only})
    if not fits(files) or not all(test.file for test in only):
        return None
    return {"files": files, "pattern": _pattern(only)}


def _pattern(only: Sequence[TestResult]) -> str:
    """Empty: all tests of the files."""
    # Runners join titles with a space or an arrow, and some put the file's name first.
    patterns = sorted({pattern_for(test.selector)[1:].replace(" > ", " (?:> )?") for test in only})
    return f"(?:^| )(?:{'|'.join(patterns)})" if fits(patterns) and all(test.selector for test in only) else ""


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    runs = list(hooked.reports(request))
    if not runs:
        # Node could not load the hook, as under its permission model.
        is_refused = re.search(rf"(?:Cannot find module|resource:) '{re.escape(str(request.folder))}", output)
        return Reading(None, is_refused=True) if is_refused else None
    if any(report is None for _, report in runs):
        return Reading(None, is_refused=bool(_REFUSAL.search(output)))
    tests = [
        _result(request, **entry)
        for runner, report in runs
        # Files end in any order.
        for entry in sorted(jest.entries(report) if runner == "jest" else report, key=lambda entry: entry["file"])
    ]
    if plan.is_focused and request.only:
        # Runners list the tests that they left out as skipped, and Node lists such a file as passed.
        pattern = re.compile(_pattern(request.only))
        whole = {test.file for test in request.only if not test.selector}
        tests = [
            test
            for test in tests
            if test.status is Status.FAILED
            or (test.status is Status.PASSED or pattern.search(test.selector) if test.selector else test.file in whole)
        ]
    return Reading(tests)


def _result(
    request: Request,
    *,
    file: str,
    titles: list[str],
    status: str,
    error: str,
    project: str = "",
    selector: str = "",
    is_group: bool = False,
    is_load_error: bool = False,
) -> TestResult:
    file = request.relative(file.removeprefix("file://"))
    error, trace = split_stack(without_escapes(error))
    return TestResult(
        id=" > ".join(filter(None, [f"[{project}] {file}" if project else file, *titles])),
        name=titles[-1] if titles else file,
        file=file,
        status=Status(status),
        error=error,
        trace=trace,
        is_load_error=is_load_error,
        selector=selector or " > ".join(titles) + (CUT if is_group and titles else ""),
    )
