"""`doctor --checks`: runs a repo's checks in a workspace, as they would run before a fixer."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.fixes.checks.discover import own_checks
from resolverd.fixes.checks.lock import ChecksLock
from resolverd.fixes.checks.only_inside import REMEDY, compare_outside
from resolverd.fixes.checks.run import CheckResult, open_runner
from resolverd.fixes.checks.unrunnable import why_cannot_run
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.operations.doctor.finding import Finding, warn
from resolverd.redact import secrets_in
from resolverd.reports.folder.files import open_folder
from resolverd.shell import CommandResult, Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.gitdir import git_dir
from resolverd.util.process.environment import inherited
from resolverd.util.process.run import Command
from resolverd.util.process.tree import new_owner
from resolverd.util.text import last_lines, one_line


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckFinding(Finding):
    check: str
    command: str
    result: Literal["passes", "fails", "cannot-run"]
    seconds: float


@dataclass(frozen=True, kw_only=True)
class _TimedShell(Shell):
    # By the name of the check, with which the label of each of its commands starts.
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self, label: str, command: Command, timeout: float, **options: Any) -> CommandResult:
        start, name = time.monotonic(), label.rpartition(", ")[0]
        result = super().run(label, command, timeout, **options)
        self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - start
        return result


def try_checks(area: str, repo: Repo, state: StateDir) -> Iterator[Finding]:
    checks, env = own_checks(repo), {**inherited(repo.settings.pass_env), "RESOLVERD_REPO": str(repo.path)}
    if not checks:
        yield warn(area, "it has no checks, so no code fix can be proven", "set `checks` for it in the config")
        return
    if git_dir(repo.path) is None:
        yield warn(area, "its checks were not tried, since it is not the root of a git repo", "run git init there")
        return
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(state.scratch(f"doctor {os.getpid()}"))
        log = stack.enter_context(contextlib.closing(AttemptLog(scratch / "log", secrets_in(env))))
        owner, stop = new_owner(), threading.Event()
        shell = _TimedShell(cwd=repo.path, env=env, owner=owner, log=log, stop=stop, notes_file=scratch / "notes")
        # The lock is in the report folder. A repo that has none has no reports, and so no run of its checks to meet.
        if folder := open_folder(repo.report_folder, repo.path):
            lock = ChecksLock(repo, stack.enter_context(folder), owner, stop, contextlib.nullcontext)
            shell = replace(shell, checks_lock=lock.held)
        checkout = Checkout(repo, state, scratch, stop)
        with open_runner(checkout, shell, repo.settings, checks) as runner:
            results = runner.run_at(snapshot := checkout.snapshot(), "for the doctor")
            # Judged while the workspace is still ours, since its files tell what is missing.
            findings = {name: _judge(area, each, shell.seconds.get(name, 0)) for name, each in results.items()}
            failing = [each for each in results.values() if not each.passed]
            for each in compare_outside(runner, checkout, shell, snapshot, failing):
                if each.differs:
                    name = each.inside.check.name
                    findings[name] = replace(findings[name], message=str(each), remedy=REMEDY)
    yield from findings.values()


def _judge(area: str, result: CheckResult, seconds: float) -> CheckFinding:
    check, run = result.check, result.run
    what = f"{check.name} ({check})"
    finding = CheckFinding(
        "ok",
        area,
        f"{what} passes in {seconds:.1f} s",
        check=check.name.removeprefix("check "),
        command=str(check.command),
        result="passes",
        seconds=round(seconds, 3),
    )
    if result.passed:
        return finding
    if why := why_cannot_run(result):
        cause, _, remedy = why.rpartition("; ")
        message = f"{what} cannot run, after {seconds:.1f} s: {cause}"
        return replace(finding, level="fail", result="cannot-run", message=message, remedy=remedy)
    first = run.parsed.errors[0].headline if run.parsed.errors else last_lines(run.output, 1)
    message = f"{what} fails in {seconds:.1f} s: it {run.how_ended}" + (
        f", with {one_line(first, 200)}" if first else ""
    )
    remedy = (
        "if it passes in your checkout, give the workspace what it lacks with `workspace.copy` or `workspace.setup`"
    )
    remedy = "raise `check_timeout`, or name a quicker check in `checks`" if run.code is None else remedy
    return replace(finding, level="warn", result="fails", message=message, remedy=remedy)
