"""Runs the hook or an agent's CLI in the workspace, and reads how its round ended."""

import os
import re
from dataclasses import replace
from pathlib import Path

from resolverd.config.settings import AgentSettings, SandboxAllow
from resolverd.fixes.agents.base import Launch, Outage, Transcript
from resolverd.fixes.agents.brief import first_brief, second_brief
from resolverd.fixes.agents.files import mounts_for
from resolverd.fixes.agents.fixer import CANNOT_START, Fixer
from resolverd.fixes.agents.reader import OutputReader, outage_in
from resolverd.fixes.request import Round, Task
from resolverd.fixes.sandbox.sandbox import Confinement
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.shell import CommandResult, Shell
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines, one_line, plural

# Presets print an event for each step. Any other command may rightly say nothing until it is done.
_PRESET_IDLE_SECONDS = 600
_VERDICT = re.compile(
    r"^[ \t*`]*VERDICT: *(not[- ]a[- ]bug|needs[- ](?:a[- ])?person)[ \t*`.]*$", re.IGNORECASE | re.MULTILINE
)


class LocalFixer:
    """One conversation with a fixer on this machine, over its rounds."""

    def __init__(self, fixer: Fixer, timeout: float, scratch: Path) -> None:
        self._fixer, self._timeout, self._brief_file = fixer, timeout, scratch / "brief.md"
        self._own_files = scratch / "agent"
        self._confinement: Confinement | None = None
        self._transcript, self._rounds, self._first_brief = Transcript(), 0, ""

    @property
    def cost_usd(self) -> float | None:
        """For all its rounds so far. None if it reports no price."""
        return self._transcript.cost_usd

    @property
    def cost(self) -> str:
        usd, rounds = self.cost_usd, plural(self._rounds, "round")
        if not usd:
            return f"{rounds}; the {self._fixer.kind} reports no price"
        return f"${usd:.2f}, in {rounds}" if usd >= 0.005 else f"under a cent, in {rounds}"

    def write_brief(self, task: Task) -> None:
        brief = self._first_brief = self._first_brief or first_brief(task, self._fixer.settings.brief)
        if task.rejected:
            brief = second_brief(task, None if self._transcript.session else brief)
        self._brief_file.write_bytes(brief.encode("utf-8", "replace"))

    def run(self, task: Task, usd_left: float) -> tuple[Round, Outage | None]:
        """Runs one round on the brief last written. An outage means that the fixer cannot work at all for now."""
        self._rounds += 1
        shell = task.runner.shell
        own = {name: value for name, value in self._fixer.variables.items() if name not in shell.env}
        shell = shell.within(shell.cwd, {**own, "RESOLVERD_BRIEF": str(self._brief_file)})
        if checks_have := task.runner.workspace.confinement:
            self._confinement = self._confinement or self._opened(checks_have)
            shell = replace(shell, confiner=self._confinement)
        run, outage = self._run_preset(task, shell, usd_left) if self._fixer.preset else self._run_command(shell)
        if outage:
            return Round(tail="" if self._fixer.preset else run.tail), outage
        return self._describe(run, shell), None

    def _opened(self, checks_have: Confinement) -> Confinement:
        """An agent needs its model, and so the network and its login. A hook gets only what its settings open."""
        fixer, preset, sandbox = self._fixer, self._fixer.preset, checks_have.sandbox
        opened = checks_have.opened(fixer.settings.sandbox_allow)
        if fixer.kind == "hook":
            return opened
        if preset is None:
            return opened.opened(SandboxAllow(network=True))
        variables, clouds = preset.with_settings(fixer.variables), preset.clouds_in_use(fixer.variables)
        files = sum((cloud.files(variables) for cloud in clouds), preset.files(fixer.variables))
        hosts = (*preset.hosts, *(host for cloud in clouds for host in cloud.hosts))
        mounts = mounts_for(files, self._own_files, can_move=sandbox.wrapper.isolates)
        nests = preset.has_own_sandbox and sandbox.can_nest
        return opened.opened(SandboxAllow(network=True, hosts=hosts), mounts, nests=nests)

    def _run_command(self, shell: Shell) -> tuple[CommandResult, Outage | None]:
        fixer, command = self._fixer, Command(self._fixer.command).reading("RESOLVERD_BRIEF")
        run = shell.run(fixer.kind, command, self._timeout, idle_timeout=fixer.settings.idle_timeout)
        if run.passed:
            return run, None
        # If the bug is itself about a key or a quota, such words in the output may be the repo's, not the fixer's.
        in_output = None if outage_in(self._first_brief) else outage_in(last_lines(run.output, 3))
        return run, _failure_to_start(fixer.command.split()[0], run) or in_output

    def _run_preset(self, task: Task, shell: Shell, usd_left: float) -> tuple[CommandResult, Outage | None]:
        fixer, preset, settings = self._fixer, self._fixer.preset, self._fixer.settings
        assert preset and isinstance(settings, AgentSettings)
        launch = Launch(
            workspace=shell.seen_at,
            checks=tuple(str(check.command) for check in task.request.checks if check.kind.is_for_agent),
            model=settings.model,
            extra_args=settings.extra_args,
            session=self._transcript.session,
            budget_usd=usd_left,
            can_make_sandbox=self._confinement is None or self._confinement.nests,
        )
        self._transcript = Transcript(session=self._transcript.session, cost_usd=self.cost_usd)
        reader = OutputReader(preset, self._transcript)
        run = shell.within(shell.cwd, preset.environment(launch)).run(
            fixer.kind,
            Command.argv([fixer.command, *preset.arguments(launch)]).reading("RESOLVERD_BRIEF"),
            self._timeout,
            idle_timeout=settings.idle_timeout or _PRESET_IDLE_SECONDS,
            also_to=reader.feed,
            give_up=reader.must_stop,
        )
        reader.close(run.code)
        return run, _failure_to_start(fixer.command, run) or self._transcript.outage

    def _describe(self, run: CommandResult, shell: Shell) -> Round:
        transcript, preset = self._transcript, self._fixer.preset
        said = run.notes or shell.clip(transcript.summary if preset else last_lines(run.output, 8))
        told = read_summary(said, "" if preset else run.tail)
        ended_well = run.passed or (transcript.finished and not transcript.error)
        error = one_line(shell.log.scrub(transcript.error))
        kind = self._fixer.kind
        trouble = f"the {kind} {run.how_ended}{f' ({error})' if error else ''}"
        key = f"{'fix_feature_bug' if kind == 'hook' else kind}.sandbox_allow"
        return replace(
            told,
            summary=told.summary if run.notes or preset or run.passed else "",
            trouble="" if ended_well else trouble if preset else with_hint(trouble, run, key),
            tail="" if ended_well or error else run.tail,
            # A CLI that runs out of turns or money exits 1 too, perhaps with the fix made.
            failed=not preset and run.code not in (0, None),
            later="" if preset else run.why_later,
        )


def read_summary(said: str, printed: str = "") -> Round:
    """Parts a fixer's last words into its summary and its verdict, which may also be in what it printed."""
    verdicts = _VERDICT.findall(f"{said}\n{printed}")
    verdict = verdicts[-1].lower() if verdicts else ""
    return Round(
        summary=_VERDICT.sub("", said).strip(),
        is_no_bug=verdict.startswith("not") or (not verdict and bool(re.search(r"(?i)\b(?:not a|no) bug\b", said))),
        needs_person=verdict.startswith("needs"),
    )


def _failure_to_start(path: str, run: CommandResult) -> Outage | None:
    program = os.path.basename(path).strip("'")
    # The same codes come from a script that did start, and then missed a command of its own.
    if run.code in CANNOT_START and run.output.startswith("sh: ") and program in run.output:
        hint = ", or open what it loads with `sandbox_allow`" if run.seen_at else ""
        return Outage("start", f"{program} {CANNOT_START[run.code]}{hint}")
    return None
