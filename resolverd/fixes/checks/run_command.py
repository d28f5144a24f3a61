"""Runs one check's command, and reads the result of each test if its runner can give them."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.fixes.checks.frameworks.base import Framework, Plan, Reading, Request
from resolverd.fixes.checks.frameworks.calls import calls_in, edited, keeping
from resolverd.fixes.checks.frameworks.known import FALLBACKS, FRAMEWORKS
from resolverd.fixes.checks.frameworks.scrubbing import by_id
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.test_result import TestResult, TestResults
from resolverd.shell import CommandResult, Shell
from resolverd.state.ledger.attempt_log import HEAD_BYTES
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
    run, refused = _ask(FRAMEWORKS, shell, check, label, only if _may_focus(check, only) else ())
    if fallbacks := {name: FALLBACKS[name] for name in refused if name in FALLBACKS}:
        run, refused = _ask(fallbacks, shell, check, f"{label}, asked another way", ())
    if refused:
        return CheckRun(shell.run(f"{label}, with nothing added", check.command, check.timeout), None)
    return run


def _may_focus(check: Check, only: Sequence[TestResult]) -> bool:
    # A step that judges coverage would fail a part of the suite.
    return not _COVERAGE_REPORT.search(str(check.command)) and all(test.framework in FRAMEWORKS for test in only)


def _ask(
    frameworks: Mapping[str, Framework], shell: Shell, check: Check, label: str, only: Sequence[TestResult]
) -> tuple[CheckRun, list[str]]:
    """Returns the run, and the runners that turned down what was added to it."""
    with tempfile.TemporaryDirectory(".results", dir=shell.notes_file.parent, ignore_cleanup_errors=True) as made:
        folder = Path(made).resolve()
        plans = _plans(frameworks, shell, check, folder, only)
        result, output = _run(shell, check, label, folder, [plan for _, plan in plans.values()])
        readings = {
            name: reading
            for name, (request, plan) in plans.items()
            if (reading := frameworks[name].read(request, plan, output))
        }
    for reading in readings.values():
        if reading.output:
            kept = reading.output[:HEAD_BYTES].rpartition("\n")[0]
            result = replace(result, output=shell.log.scrub(f"{kept}\n"), is_truncated=len(reading.output) > HEAD_BYTES)
    run = CheckRun(result, _tests(shell, result, readings), any(plans[name][1].is_focused for name in readings))
    return run, [name for name, reading in readings.items() if reading.is_refused and result.code is not None]


def _plans(
    frameworks: Mapping[str, Framework], shell: Shell, check: Check, folder: Path, only: Sequence[TestResult]
) -> dict[str, tuple[Request, Plan]]:
    root, seen_at, calls = shell.cwd.resolve(), shell.seen_at.resolve(), calls_in(check.command)
    whole = Request(root=root, seen_at=seen_at, folder=folder, env=shell.env, calls=calls, results=check.results)
    plans = {}
    for name, framework in frameworks.items():
        own = [test for test in only if test.framework == name] if only else None
        request = replace(whole, folder=folder / name, only=own)
        request.folder.mkdir()
        if plan := framework.plan(request):
            plans[name] = request, plan
    # A runner's own results would be the same tests again. They are preferred, since it can also select tests.
    if (named := plans.pop("results", None)) and not (len(calls) == 1 and calls[0].of("pytest|vitest|jest")):
        return {"results": named}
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

    result = replace(shell.within(shell.cwd, variables), shared=[folder]).run(
        label, command, check.timeout, also_to=keep
    )
    return result, without_escapes(output.decode(errors="replace")) if len(output) <= _MAX_OUTPUT_BYTES else ""


def _tests(shell: Shell, result: CommandResult, readings: Mapping[str, Reading]) -> TestResults | None:
    if result.code is None or not readings or any(reading.tests is None for reading in readings.values()):
        return None
    tests = (replace(test, framework=name) for name, reading in readings.items() for test in reading.tests or ())
    return by_id(tests, result.roots, shell.log.scrub)
