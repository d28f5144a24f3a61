"""Summarises one run of a check in a form that can be stored, and compares two such summaries."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.shell import CommandResult
from resolverd.triage.excerpt import unexplained
from resolverd.triage.model import UNKNOWN_TOOL, Diagnostic
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind

# From 126 up, the command was not found, could not start, or was killed.
_ORDINARY_FAILURE = range(1, 126)
# tsc spells out a type that has no name, so a new member rewords every error that mentions it.
_OBJECT_TYPE = re.compile(r"'\{ .*?\}'")
_TYPED_ERROR = re.compile(r"([\w.]+)(?: \[\w+\])?: ")
_READS_SOURCE = (ToolKind.COMPILER, ToolKind.TYPES, ToolKind.LINTER)


@dataclass(frozen=True, kw_only=True)
class CheckSummary:
    """Stored with a fix, under these field names."""

    passed: bool
    # How often each failure occurs. Empty when the output does not tell them apart: the check then counts as a whole.
    failures: Mapping[str, int]
    # Lines that speak of a failure and that no parser knew, such as another tool's.
    unexplained: Sequence[str]
    tests: int | None
    stopped_early: bool
    # Its tests are named and counted as their runner reported them, and not as its output reads.
    is_from_runner: bool = False

    @property
    def is_itemised(self) -> bool:
        """Whether `failures` lists every failure, so that two runs can be compared failure by failure."""
        return bool(self.failures) and not self.stopped_early


def summarize(run: CommandResult, tests: TestResults | None = None) -> CheckSummary:
    parsed, failures = run.parsed, failures_in(run, tests)
    is_listed = tests is not None or (not parsed.left_out and not run.is_truncated)
    is_whole = is_listed and (run.code in _ORDINARY_FAILURE or (run.passed and tests is not None))
    if tests is None:
        counts = [each.tests for each in parsed.totals if each.tests is not None]
    else:
        counts = [sum(each.status is not Status.SKIPPED and not each.is_load_error for each in tests.values())]
    # Tests print what they like, so where their runner lists failures, other lines are no evidence.
    stray = [] if tests and any(each.test for each in failures) else unexplained(parsed)
    return CheckSummary(
        passed=run.passed,
        failures=dict(Counter(failure_id(each, run) for each in failures)) if is_whole else {},
        unexplained=sorted({_normalised(line, run) for line in stray}),
        tests=sum(counts) if counts else None,
        stopped_early=tests is None and any(each.stopped_early for each in parsed.totals),
        is_from_runner=tests is not None,
    )


def failures_in(run: CommandResult, tests: TestResults | None) -> list[Diagnostic]:
    """Returns the tests that failed, and the errors of any compiler or linter that the command runs as well."""
    if tests is None:
        return run.parsed.errors
    others = [] if run.passed else run.parsed.errors
    return [
        *(_as_diagnostic(each) for each in tests.values() if each.status is Status.FAILED),
        *(each for each in others if not each.test and TOOLS[each.tool].kind in _READS_SOURCE),
    ]


def _as_diagnostic(test: TestResult) -> Diagnostic:
    found = _TYPED_ERROR.match(test.error)
    code, message = (found[1], test.error[found.end() :]) if found else (None, test.error)
    return Diagnostic(UNKNOWN_TOOL, message, file=test.file or None, code=code, test=test.id)


def failure_id(diagnostic: Diagnostic, run: CommandResult) -> str:
    """Names a failure without its line numbers, which any edit moves. A test is one failure, however it fails."""
    if diagnostic.test:
        return f"{diagnostic.package or ''} {diagnostic.test}".strip()
    headline = _OBJECT_TYPE.sub("'{}'", diagnostic.headline)
    return _normalised(" ".join(filter(None, [diagnostic.package, diagnostic.path, headline])), run)


def how_worse(before: CheckSummary, after: CheckSummary, *, tests_may_go: bool = False) -> str | None:
    """Returns how `after` is worse than `before`, or why the two cannot be compared. None if it is no worse."""
    if before.passed and not after.passed:
        return "passed before, and now fails"
    if before.tests and (after.tests or 0) < before.tests and not tests_may_go:
        return f"runs fewer tests than before: {after.tests or 0}, not {before.tests}"
    if after.passed or not before.failures:
        return None
    if not after.failures or (after.stopped_early and not before.stopped_early):
        return "now aborts early, so its failures cannot be compared"
    new = [*(Counter(after.failures) - Counter(before.failures)), *sorted({*after.unexplained} - {*before.unexplained})]
    return f"has a failure that it did not have before: {new[0][:300]}" if new else None


def is_no_worse(known: CheckSummary | None, now: CheckSummary) -> bool:
    """Whether the check passes now, or fails only as it was known to."""
    return now.passed or bool(known and known.is_itemised and now.is_itemised and not how_worse(known, now))


def _normalised(text: str, run: CommandResult) -> str:
    """Returns the text without what differs from run to run: the folder, and numbers."""
    for root in run.roots:
        text = text.replace(root, "")
    return re.sub(r"""(?<![\w'"`])\d[\w.:]*""", "N", " ".join(text.split()))
