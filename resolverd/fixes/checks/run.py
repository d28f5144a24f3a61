"""Runs the checks, in a workspace or in the live checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from resolverd.config.settings import Settings
from resolverd.errors import ResolverdError
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.results import CheckSummary, summarize
from resolverd.fixes.workspace.dependencies import variables_for
from resolverd.fixes.workspace.workspace import Workspace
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


Results = Mapping[str, CheckResult]


def run_check(shell: Shell, check: Check, stage: str) -> CheckResult:
    # With CI set, test runners do not start watching, and do not write the snapshots that they lack.
    ran = shell.within(shell.cwd, {"CI": "true"}).run(f"{check.name}, {stage}", check.command, check.timeout)
    return CheckResult(check, ran, summarize(ran))


@dataclass(frozen=True)
class CheckRunner:
    workspace: Workspace
    checkout_shell: Shell
    settings: Settings
    checks: Sequence[Check]
    # Files that the checks have changed by themselves.
    changed_by_checks: set[str] = field(default_factory=set)

    @property
    def shell(self) -> Shell:
        live, path = self.checkout_shell, self.workspace.path
        return live.within(path, variables_for(path, live.cwd, live.env))

    def prepare(self, tree: str, *, committed: str | None = None) -> None:
        self.workspace.restore(tree, committed=committed)
        if steps := self.settings.workspace.setup:
            ran = self.shell.run("setup", Command.steps(steps), self.settings.check_timeout)
            if not ran.passed:
                raise ResolverdError(
                    f"workspace.setup {ran.how_ended}; make it work in a fresh checkout:\n{ran.digest}"
                )

    def run_at(self, tree: str, stage: str) -> Results:
        """Always from a fresh state, so that only what is in the tree can make a check pass."""
        self.prepare(tree)
        results = {check.name: run_check(self.shell, check, stage) for check in self.checks}
        self.changed_by_checks.update(self.workspace.changed())
        return results
