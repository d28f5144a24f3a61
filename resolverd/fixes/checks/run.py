"""Runs the checks, in a workspace or in the user's checkout."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from resolverd.config.settings import Settings
from resolverd.errors import ResolverdError
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.results import CheckSummary, summarize
from resolverd.fixes.checks.rewrites import Writes
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.dependencies import variables_for
from resolverd.fixes.workspace.workspace import Workspace, workspace_for
from resolverd.shell import CommandResult, Shell
from resolverd.util.process.run import Command


@dataclass(frozen=True, slots=True)
class CheckResult:
    check: Check
    run: CommandResult
    summary: CheckSummary

    @property
    def passed(self) -> bool:
        return self.run.passed

    def __str__(self) -> str:
        return f"{self.check} {self.run.how_ended}"


# By the check's name.
Results = Mapping[str, CheckResult]


def run_check(shell: Shell, check: Check, stage: str) -> CheckResult:
    with shell.checks_lock():
        # With CI set, test runners do not start watching, and do not write the snapshots that they lack.
        run = shell.within(shell.cwd, {"CI": "true"}).run(f"{check.name}, {stage}", check.command, check.timeout)
    return CheckResult(check, run, summarize(run))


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

    @property
    def shell(self) -> Shell:
        outer, path = self.checkout_shell, self.workspace.path
        return outer.within(path, variables_for(path, outer.cwd, outer.env))

    def prepare(self, tree: str, *, committed: str | None = None) -> None:
        self.workspace.restore(tree, committed=committed)
        if steps := self.settings.workspace.setup:
            with self.checkout_shell.checks_lock():
                run = self.shell.run("setup", Command.steps(steps), self.settings.check_timeout)
            if not run.passed:
                raise ResolverdError(
                    f"workspace.setup {run.how_ended}; make it work in a fresh checkout:\n{run.digest}"
                )

    def run_at(self, tree: str, stage: str, *, up_to: str | None = None) -> Results:
        """Runs every check on a fresh copy of the tree, so that only what is in the tree can make one pass.

        `up_to` names the last one to run. Those before it run too, since it may need what they build.
        """
        # Held throughout, since a check may rely on what `workspace.setup` or the one before left in a database.
        with self.checkout_shell.checks_lock():
            self.prepare(tree)
            results = {}
            for check in self.checks:
                result = results[check.name] = run_check(self.shell, check, stage)
                tree, files = self.workspace.changes_since(tree)
                self.writes.append(Writes(is_build=check.is_build, passed=result.passed, files=files))
                if check.name == up_to:
                    break
        return results


@contextlib.contextmanager
def open_runner(checkout: Checkout, shell: Shell, settings: Settings, checks: Sequence[Check]) -> Iterator[CheckRunner]:
    """Yields a runner in one of the repo's workspaces, which is locked meanwhile."""
    with workspace_for(checkout, settings.workspace, shell.owner) as workspace:
        yield CheckRunner(workspace, shell, settings, checks)
