"""Runs the checks, in a workspace or in the user's checkout."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from resolverd.config.settings import Settings
from resolverd.errors import ResolverdError
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.results import CheckSummary, failures_in, summarize
from resolverd.fixes.checks.rewrites import Writes
from resolverd.fixes.checks.run_command import run_command
from resolverd.fixes.checks.test_result import Status, TestResult, TestResults
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.dependencies import variables_for
from resolverd.fixes.workspace.workspace import Workspace, workspace_for
from resolverd.shell import CommandResult, Shell
from resolverd.triage.model import Diagnostic
from resolverd.util.process.run import Command


@dataclass(frozen=True)
class CheckResult:
    check: Check
    run: CommandResult
    summary: CheckSummary
    # None: its runner does not report them.
    tests: TestResults | None = None
    # Only some of its tests were run.
    is_focused: bool = False
    # It is known from an earlier run on the same tree.
    is_recalled: bool = False

    @property
    def passed(self) -> bool:
        return self.run.passed

    @functools.cached_property
    def failures(self) -> list[Diagnostic]:
        return failures_in(self.run, self.tests)

    @property
    def failed_tests(self) -> list[TestResult]:
        return [each for each in (self.tests or {}).values() if each.status is Status.FAILED]

    def status_of(self, test: TestResult) -> Status | None:
        """Returns how the same test ended in this run, if it was in it."""
        return found.status if (found := (self.tests or {}).get(test.id)) else None

    def passes(self, tests: Iterable[TestResult]) -> bool:
        # What stands for a file that did not load is absent once the file loads.
        return self.tests is not None and all(
            self.status_of(each) is (None if each.is_load_error else Status.PASSED) for each in tests
        )

    def summary_like(self, stored: CheckSummary | None) -> CheckSummary:
        """Returns a summary whose failures are named as the stored one's are."""
        return summarize(self.run) if stored and not stored.is_from_runner else self.summary

    def __str__(self) -> str:
        return f"{self.check} {self.run.how_ended}"


# By the check's name.
Results = Mapping[str, CheckResult]
# By the check's name: the tests to run. With none, the whole check is run.
Focus = Mapping[str, Sequence[TestResult]]


def run_check(shell: Shell, check: Check, stage: str, only: Sequence[TestResult] = ()) -> CheckResult:
    with shell.checks_lock():
        # With CI set, test runners do not start watching, and do not write the snapshots that they lack.
        ran = run_command(shell.within(shell.cwd, {"CI": "true"}), check, f"{check.name}, {stage}", only)
    return CheckResult(check, ran.command, summarize(ran.command, ran.tests), ran.tests, ran.is_focused)


@dataclass(frozen=True)
class CheckRunner:
    """Runs one report's checks in a workspace, on any tree."""

    workspace: Workspace
    checkout_shell: Shell
    settings: Settings
    checks: Sequence[Check]
    # What each run so far did to the files, and the checks that were seen to both fail and pass on one tree.
    writes: list[Writes] = field(default_factory=list)
    flaky: set[str] = field(default_factory=set)
    # The checks that are known to run tests.
    suites: set[str] = field(default_factory=set)
    # The ids of the tests that were seen to pass with no build before them.
    unbuilt: set[str] = field(default_factory=set)

    @property
    def shell(self) -> Shell:
        outer, workspace = self.checkout_shell, self.workspace
        variables = variables_for(workspace.path, workspace.seen_at, outer.cwd, outer.env)
        return replace(outer.within(workspace.path, variables), confiner=workspace.confinement)

    def prepare(self, tree: str, *, committed: str | None = None) -> None:
        self.workspace.restore(tree, committed=committed)
        if steps := self.settings.workspace.setup:
            with self.checkout_shell.checks_lock():
                run = self.shell.run("setup", Command.steps(steps), self.settings.check_timeout)
            if not run.passed:
                why = with_hint(f"workspace.setup {run.how_ended}", run)
                raise ResolverdError(f"{why}; make it work in a fresh checkout:\n{run.digest}")

    def run_at(self, tree: str, stage: str, only: Focus | None = None) -> Results:
        """Runs the checks on a fresh copy of the tree, so that only what is in the tree can make one pass.

        With `only`, an earlier check runs too if it may build what one of those needs.
        """
        # Held throughout, since a check may rely on what `workspace.setup` or the one before left in a database.
        with self.checkout_shell.checks_lock():
            self.prepare(tree)
            results = {}
            for check in self.checks if only is None else self._needed_for(only):
                result = results[check.name] = run_check(self.shell, check, stage, (only or {}).get(check.name, ()))
                tree, files = self.workspace.changes_since(tree)
                self.writes.append(Writes(is_build=check.is_build, passed=result.passed, files=files))
                if result.tests:
                    self.suites.add(check.name)
        return results

    def spare_the_build(self, tree: str, tests: Focus) -> None:
        """Finds out whether those tests, which pass on the tree, need the build. Later runs of them then skip it."""
        if tests and any(check.is_build for check in self.checks):
            ids = {each.id for own in tests.values() for each in own}
            self.unbuilt.update(ids)
            results = self.run_at(tree, "without the build", tests)
            if not all(results[name].passes(own) for name, own in tests.items()):
                self.unbuilt.difference_update(ids)

    def _needed_for(self, only: Focus) -> list[Check]:
        last = max((number for number, check in enumerate(self.checks) if check.name in only), default=-1)
        needs_build = not all(tests and all(each.id in self.unbuilt for each in tests) for tests in only.values())
        return [
            check
            for check in self.checks[: last + 1]
            if check.name in only
            or (needs_build if check.is_build else not (check.name in self.suites or check.only_reads_source))
        ]


@contextlib.contextmanager
def open_runner(
    checkout: Checkout, shell: Shell, settings: Settings, checks: Sequence[Check], *, is_confined: bool = True
) -> Iterator[CheckRunner]:
    """Yields a runner in one of the repo's workspaces, which is locked meanwhile."""
    sandbox = checkout.sandbox if is_confined else None
    if sandbox and sandbox.keeps_checks_apart:
        shell = replace(shell, checks_lock=contextlib.nullcontext)
    with workspace_for(checkout, settings.workspace, shell.owner, sandbox) as workspace:
        yield CheckRunner(workspace, shell, settings, checks)
