"""Runs one check's command, and reads the result of each test if its runner can give them."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request
from resolverd.fixes.checks.frameworks.calls import calls_in, edited, keeping
from resolverd.fixes.checks.frameworks.known import FRAMEWORKS
from resolverd.fixes.checks.frameworks.scrubbing import by_id
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.test_result import TestResult, TestResults
from resolverd.shell import CommandResult, Shell
from resolverd.util.text import without_escapes

_MAX_OUTPUT_BYTES = 64 << 20
_COVERAGE_REPORT = re.compile(r"\bcoverage (?:report|xml|html|json|lcov)\b")


@dataclass(frozen=True, slots=True)
class CheckRun:
    command: CommandResult
    # None: the runner is not known, or it ended without reporting.
    tests: TestResults | None
    # The runner was told to run only some tests. It may have run a few more.
    is_focused: bool = False


def run_command(shell: Shell, check: Check, label: str, only: Sequence[TestResult] = ()) -> CheckRun:
    """`only` names the tests to run, from an earlier run of this check. Where that cannot be done, all are run."""
    with tempfile.TemporaryDirectory(
        prefix="results-", dir=shell.notes_file.parent, ignore_cleanup_errors=True
    ) as made:
        folder = Path(made).resolve()
        plans = _plans(shell, check, folder, only)
        result, output = _run(shell, check, label, folder, [plan for _, plan in plans.values()])
        readings = {
            name: reading
            for name, (request, plan) in plans.items()
            if (reading := FRAMEWORKS[name].read(request, plan, output))
        }
    if result.code and any(reading.is_refused for reading in readings.values()):
        return CheckRun(shell.run(f"{label}, with nothing added", check.command, check.timeout), None)
    for reading in readings.values():
        if reading.output is not None:
            result = replace(result, output=shell.log.scrub(reading.output))
    # One that did not report may have been told all the same.
    is_focused = any(plans[name][1].is_focused for name in readings)
    return CheckRun(result, _tests(shell, result, readings), is_focused)


def _plans(shell: Shell, check: Check, folder: Path, only: Sequence[TestResult]) -> dict[str, tuple[Request, Plan]]:
    root, calls = Path(os.path.realpath(shell.cwd)), calls_in(check.command)
    # A step that judges coverage would fail a part of the suite.
    if any(_COVERAGE_REPORT.search(" ".join(call.texts)) for call in calls):
        only = ()
    if not all(test.framework in FRAMEWORKS for test in only):
        only = ()
    plans = {}
    for name, framework in FRAMEWORKS.items():
        own = [test for test in only if test.framework == name] if only else None
        request = Request(root=root, folder=folder / name, env=shell.env, calls=calls, results=check.results, only=own)
        request.folder.mkdir()
        if plan := framework.plan(request):
            plans[name] = request, plan
    # What the check names is all that counts: a runner's own results would be the same tests again.
    if check.results:
        return {"results": plans["results"]}
    # Where every call is known, a hook could only catch a runner that some test starts.
    if {call for _, plan in plans.values() for call in plan.calls} >= set(calls):
        return {name: (request, plan) for name, (request, plan) in plans.items() if not plan.endings}
    return plans


def _run(shell: Shell, check: Check, label: str, folder: Path, plans: Sequence[Plan]) -> tuple[CommandResult, str]:
    """Returns the raw output too, which is empty if there was too much of it."""
    endings = {name: ending for plan in plans for name, ending in plan.endings.items()}
    # With this a hook takes them off again, before its runner starts any test.
    (folder / "endings.json").write_text(json.dumps(endings))
    variables = {name: shell.env[name] + end if shell.env.get(name) else end[1:] for name, end in endings.items()}
    variables |= {name: value for plan in plans for name, value in plan.variables.items()}
    command = keeping(edited(check.command, [edit for plan in plans for edit in plan.edits]), endings)
    output = bytearray()

    def keep(chunk: bytes) -> None:
        if len(output) <= _MAX_OUTPUT_BYTES:
            output.extend(chunk)

    result = shell.within(shell.cwd, variables).run(label, command, check.timeout, also_to=keep)
    return result, without_escapes(output.decode(errors="replace")) if len(output) <= _MAX_OUTPUT_BYTES else ""


def _tests(shell: Shell, result: CommandResult, readings: Mapping[str, Reading]) -> TestResults | None:
    if result.code is None or not readings or any(reading.tests is None for reading in readings.values()):
        return None
    tests = (replace(test, framework=name) for name, reading in readings.items() for test in reading.tests or ())
    return by_id(tests, result.roots, shell.log.scrub)
