"""One playbook at work on one report: the variables, the log and the memory that its commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resolverd.config.playbook import PlaybookMatch
from resolverd.redact import MARK, redact_fields
from resolverd.reports import outcome
from resolverd.reports.folder.claim import Claim
from resolverd.reports.report import dump_report
from resolverd.resolver.job import Job
from resolverd.resolver.plan import Plan
from resolverd.shell import CommandResult, Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.files import write_scratch
from resolverd.util.process.environment import as_variable, inherited, own_python
from resolverd.util.process.run import Command
from resolverd.util.process.tree import new_owner


class Attempt:
    def __init__(
        self, job: Job, claim: Claim, plan: Plan, matched: PlaybookMatch, scratch: Path, log: AttemptLog
    ) -> None:
        self.job, self.claim, self.scratch, self.log = job, claim, scratch, log
        self.repo, self.report, self.playbook = job.repo, claim.report, matched.playbook
        fields = outcome.claimed(self.report, outcome.reporter_notes(self.report), new_attempt=True)
        fields |= {"error_message": matched.symptom, "stack_trace": ""} if matched.symptom else {}
        self.plan, self._symptom = plan, matched.symptom
        self.redacted_fields = redact_fields(fields, log.secrets)
        copy = scratch / "report.json"
        write_scratch(copy, dump_report(self.redacted_fields))
        env = {
            **inherited(job.repo.settings.pass_env),
            "RESOLVERD_REPORT": str(copy),
            "RESOLVERD_ERROR_ID": as_variable(log.scrub(self.report.error_id)),
            "RESOLVERD_REPO": str(job.repo.path),
            **own_python(),
            **self._match_variables(matched.groups),
        }
        assert claim.progress.owner
        self.shell = Shell(
            cwd=job.repo.path,
            env=env,
            owner=claim.progress.owner,
            log=log,
            stop=job.stop,
            notes_file=scratch / "notes",
        )

    @property
    def handle(self) -> Mapping[str, Any]:
        """What this playbook remembered about this report, in this process or an earlier one."""
        progress = self.claim.progress
        return progress.handle if progress.playbook == self.playbook.name else {}

    def remember(self, **facts: Any) -> None:
        self.claim.save(playbook=self.playbook.name, handle={**self.handle, **facts})

    def has_fixed_another(self) -> bool:
        """Whether this playbook has resolved a report here since this one was filed."""
        since, history = self.plan.first_seen, self.job.ledger.history
        return (
            since is not None and not self._symptom and history.fixed_since(self.repo.path, since, self.playbook.name)
        )

    def disown_servers(self) -> None:
        """Should we die now, a successor must not take what we meant to leave running for a leftover."""
        self.claim.save(owner=new_owner())

    def run(self, label: str, command: Command, *, leave_running: bool = False) -> CommandResult:
        """One of the playbook's own commands, in the live checkout."""
        return self.shell.run(label, command, self.playbook.timeout, leave_running=leave_running)

    def _match_variables(self, groups: Mapping[str, str]) -> dict[str, str]:
        """A group may capture a secret without the label that gives it away, so each must be in the clean text."""
        clean = self.log.scrub(f"{self.report.message}\n{self.report.trace}\n{self._symptom}") if groups else ""
        scrubbed = {name: self.log.scrub(text) for name, text in groups.items()}
        return {
            f"RESOLVERD_MATCH_{name.upper()}": as_variable(text if text in clean else MARK)
            for name, text in scrubbed.items()
        }
