"""Runs the hook or the agent for one round: within its budget and its time, and watching for a wall that it has hit."""

import os
import re
import time
from dataclasses import dataclass, replace

from resolverd import log
from resolverd.config.settings import AgentSettings
from resolverd.fixes.agents.base import Launch, Outage, Transcript
from resolverd.fixes.agents.fixer import Fixer
from resolverd.fixes.agents.reader import OutputReader, outage_in
from resolverd.fixes.checks.run import CheckRunner, Results
from resolverd.fixes.proof.prove import Rejected
from resolverd.resolver.runners.attempt import Attempt
from resolverd.resolver.runners.brief import first_brief, second_brief
from resolverd.resolver.runners.fix_context import FixBase
from resolverd.shell import CommandResult, Shell
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines, one_line, plural

# Presets print an event for each step. Any other command may rightly say nothing until it is done.
_PRESET_IDLE_SECONDS = 600
_VERDICT = re.compile(
    r"^[ \t*`]*VERDICT: *(not[- ]a[- ]bug|needs[- ](?:a[- ])?person)[ \t*`.]*$", re.IGNORECASE | re.MULTILINE
)
_CANNOT_START = {126: "is not executable; chmod +x it", 127: "was not found; check its path, and the daemon's PATH"}


@dataclass(frozen=True, kw_only=True)
class Round:
    """What the maker of a change says of its work. What it did is read from the workspace."""

    summary: str = ""
    # How it ended, if not well.
    trouble: str = ""
    tail: str = ""
    # By the rules for commands, an exit code other than 0 is a failure whatever was changed.
    failed: bool = False
    later: CommandResult | None = None
    # Why it cannot work at all for now.
    unavailable: str = ""
    is_no_bug: bool = False
    needs_person: bool = False


class Delegate:
    def __init__(self, attempt: Attempt, fixer: Fixer, bench: CheckRunner, before: Results, ground: FixBase) -> None:
        self._attempt, self._fixer, self._bench = attempt, fixer, bench
        self._budget = attempt.job.ledger.budget
        self._brief = first_brief(attempt, fixer.settings.brief, bench.workspace.path, before, ground)
        self._transcript, self._rounds = Transcript(), 0

    @property
    def cost(self) -> str:
        usd, rounds = self._transcript.cost_usd, plural(self._rounds, "round")
        if not usd:
            return f"{rounds}; the {self._fixer.kind} reports no price"
        return f"${usd:.2f}, in {rounds}" if usd >= 0.005 else f"under a cent, in {rounds}"

    def work(self, rejected: Rejected | None) -> Round:
        fixer, now = self._fixer, time.time()
        why = self._budget.obstacle(fixer.allowance, now)
        run = None if why else self._budget.start_run(fixer.allowance, self._attempt.job.key, now)
        if run is None:
            return Round(unavailable=why or "it has used its runs for the day")
        self._attempt.remember(launched=True)
        self._rounds += 1
        spent = self._transcript.cost_usd or 0
        try:
            ran, outage = self._launch(self._shell_with_brief(rejected))
        finally:
            if self._transcript.cost_usd is not None:
                self._budget.record_cost(run, max(self._transcript.cost_usd - spent, 0))
        if outage:
            return Round(unavailable=self._pause(run, outage), tail=ran.tail if not fixer.preset else "")
        self._budget.mark_working(fixer.allowance)
        return self._describe(ran)

    def _shell_with_brief(self, rejected: Rejected | None) -> Shell:
        brief, shell, file = self._brief, self._bench.shell, self._attempt.scratch / "brief.md"
        if rejected:
            brief = second_brief(self._attempt, rejected, shell.cwd, None if self._transcript.session else brief)
        file.write_bytes(brief.encode("utf-8", "replace"))
        own = {name: value for name, value in self._fixer.variables.items() if name not in shell.env}
        return shell.within(shell.cwd, {**own, "RESOLVERD_BRIEF": str(file)})

    def _launch(self, shell: Shell) -> tuple[CommandResult, Outage | None]:
        fixer, settings, playbook = self._fixer, self._fixer.settings, self._attempt.playbook
        timeout = playbook.timeout if "timeout" in playbook.model_fields_set else settings.timeout
        if fixer.preset is None:
            command = Command(fixer.command).reading("RESOLVERD_BRIEF")
            ran = shell.run(fixer.kind, command, timeout, idle_timeout=settings.idle_timeout)
            return ran, None if ran.passed else self._not_started(ran) or self._outage_in_output(ran)
        launch = self._describe_launch(shell)
        self._transcript = Transcript(session=self._transcript.session, cost_usd=self._transcript.cost_usd)
        reader = OutputReader(fixer.preset, self._transcript)
        ran = shell.within(shell.cwd, fixer.preset.environment(launch)).run(
            fixer.kind,
            Command.argv([fixer.command, *fixer.preset.arguments(launch)]).reading("RESOLVERD_BRIEF"),
            timeout,
            idle_timeout=settings.idle_timeout or _PRESET_IDLE_SECONDS,
            also_to=reader.feed,
            give_up=reader.must_stop,
        )
        reader.close(ran.code)
        return ran, self._not_started(ran) or self._transcript.outage

    def _describe_launch(self, shell: Shell) -> Launch:
        settings = self._fixer.settings
        assert isinstance(settings, AgentSettings)
        return Launch(
            workspace=shell.cwd,
            checks=tuple(str(check.command) for check in self._bench.checks if check.kind.is_for_agent),
            model=settings.model,
            extra_args=settings.extra_args,
            session=self._transcript.session,
            budget_usd=max(settings.max_usd_per_day - self._budget.spent("agent", time.time())[1], 0.01),
        )

    def _not_started(self, ran: CommandResult) -> Outage | None:
        """The same codes come from a script that did start, and then missed a command of its own."""
        path = self._fixer.command if self._fixer.preset else self._fixer.command.split()[0]
        program = os.path.basename(path).strip("'")
        if ran.code in _CANNOT_START and ran.output.startswith("sh: ") and program in ran.output:
            return Outage("start", f"{program} {_CANNOT_START[ran.code]}")
        return None

    def _outage_in_output(self, ran: CommandResult) -> Outage | None:
        """Unless the bug is itself about a key or a quota: then those words may be the repo's, not the fixer's."""
        return None if outage_in(self._brief) else outage_in(last_lines(ran.output, 3))

    def _pause(self, run: int, outage: Outage) -> str:
        if outage.kind == "start" or (outage.kind == "login" and self._fixer.preset):
            self._budget.refund(run)
        return pause(self._attempt, self._fixer, outage.kind, outage.detail)

    def _describe(self, ran: CommandResult) -> Round:
        transcript, preset = self._transcript, self._fixer.preset
        said = ran.notes or self._bench.shell.clip(transcript.summary if preset else last_lines(ran.output, 8))
        told = what_it_says(said, "" if preset else ran.tail)
        ended_well = ran.passed or (transcript.finished and not transcript.error)
        error = one_line(self._attempt.log.scrub(transcript.error))
        return replace(
            told,
            summary=told.summary if ran.notes or preset or ran.passed else "",
            trouble="" if ended_well else f"the {self._fixer.kind} {ran.how_ended}{f' ({error})' if error else ''}",
            tail="" if ended_well or error else ran.tail,
            # A CLI that runs out of turns or money exits 1 too, perhaps with the fix made.
            failed=not preset and ran.code not in (0, None),
            later=ran if not preset and ran.code == os.EX_TEMPFAIL else None,
        )


def what_it_says(said: str, printed: str = "") -> Round:
    verdicts = _VERDICT.findall(f"{said}\n{printed}")
    verdict = verdicts[-1].lower() if verdicts else ""
    return Round(
        summary=_VERDICT.sub("", said).strip(),
        is_no_bug=verdict.startswith("not") or (not verdict and bool(re.search(r"(?i)\b(?:not a|no) bug\b", said))),
        needs_person=verdict.startswith("needs"),
    )


def pause(attempt: Attempt, fixer: Fixer, kind: str, detail: str) -> str:
    """Returns why it is unavailable, and for how long."""
    budget, why = attempt.job.ledger.budget, f"{kind} failure: {one_line(attempt.log.scrub(detail)).rstrip('.')}"
    if budget.pause(fixer.allowance, why, time.time()):
        log.warning(f"{fixer.kind}-paused", cause=why)
        attempt.job.outbox_writer.paused(fixer.kind, why)
    return budget.obstacle(fixer.allowance, time.time()) or why
