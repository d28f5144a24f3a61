"""Runs one check's command, and reads the result of each test if its runner can give them."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.test_result import TestResult, TestResults
from resolverd.shell import CommandResult, Shell


@dataclass(frozen=True, slots=True)
class CheckRun:
    command: CommandResult
    # None: the runner is not known, or it ended without reporting.
    tests: TestResults | None
    # The runner was told to run only some tests. It may have run a few more.
    is_focused: bool = False


def run_command(shell: Shell, check: Check, label: str, only: Sequence[TestResult] = ()) -> CheckRun:
    """`only` names the tests to run, from an earlier run of this check. Where that cannot be done, all are run."""
    return CheckRun(shell.run(label, check.command, check.timeout), None)
