"""One playbook at work on one report: the environment, the log and the memory that its commands share."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolverd import outcome
from resolverd.inbox.claim import Claim
from resolverd.ledger.attempt_log import AttemptLog
from resolverd.playbook import Nomination
from resolverd.process.environment import as_variable, inherited, own_python
from resolverd.process.run import Command, run
from resolverd.process.tree import Tree
from resolverd.redact import MARK, redact_fields, secrets_in
from resolverd.report import dump_report
from resolverd.repos import Repo
from resolverd.text import decode, last_lines

MAX_NOTES = 8000


@dataclass(frozen=True, slots=True)
class Ran:
    """A command that has ended."""

    # None: it ran out of time.
    code: int | None
    timeout: float
    output: str
    # What it wrote to RESOLVERD_NOTES.
    notes: str
    tree: Tree

    @property
    def passed(self) -> bool:
        return self.code == 0

    @property
    def ending(self) -> str:
        return f"timed out after {self.timeout:g} s" if self.code is None else f"exited {self.code}"

    @property
    def tail(self) -> str:
        return last_lines(self.output)


class Attempt:
    def __init__(
        self, repo: Repo, claim: Claim, nomination: Nomination, scratch: Path, log: AttemptLog, stop: threading.Event
    ) -> None:
        self.repo, self.claim, self.report, self.playbook = repo, claim, claim.report, nomination.playbook
        self.scratch, self.log, self._stop = scratch, log, stop
        self._notes_file = scratch / "notes"
        self.env = {
            **inherited(repo.settings.pass_env),
            "RESOLVERD_REPORT": str(self._write_redacted_report()),
            "RESOLVERD_ERROR_ID": as_variable(log.scrub(self.report.error_id)),
            "RESOLVERD_REPO": str(repo.path),
            "RESOLVERD_NOTES": str(self._notes_file),
            **own_python(),
            **self._match_variables(nomination.groups),
        }

    @property
    def handle(self) -> Mapping[str, Any]:
        """What this playbook remembered about this report, in this process or an earlier one."""
        progress = self.claim.progress
        return progress.handle if progress.playbook == self.playbook.name else {}

    def remember(self, **facts: Any) -> None:
        self.claim.save(playbook=self.playbook.name, handle={**self.handle, **facts})

    def run(self, label: str, command: Command, *, leave_running: bool = False) -> Ran:
        owner, timeout = self.claim.progress.owner, self.playbook.timeout
        assert owner
        self._notes_file.write_bytes(b"")
        self.log.note(f"--- {label}: {command}")
        try:
            ended = run(
                command,
                cwd=self.repo.path,
                env=self.env,
                owner=owner,
                timeout=timeout,
                stop=self._stop,
                output=self.log.feed,
                leave_running=leave_running,
            )
        finally:
            output = self.log.end_command()
        ran = Ran(ended.code, timeout, output, self._read_notes(), ended.tree)
        self.log.note(f"--- {label} {ran.ending}" + (f": {ran.notes}" if ran.notes else ""))
        return ran

    def _read_notes(self) -> str:
        if not self._notes_file.is_file():
            return ""
        with self._notes_file.open("rb") as file:
            # Scrubbed before it is cut, so that the cut cannot hide a secret from its pattern.
            notes = self.log.scrub(decode(file.read(MAX_NOTES * 8))).strip()
        return notes if len(notes) <= MAX_NOTES else f"{notes[:MAX_NOTES]} [cut]"

    def _write_redacted_report(self) -> Path:
        fields = outcome.claimed(self.report, outcome.reporter_notes(self.report), new_attempt=True)
        path = self.scratch / "report.json"
        path.write_bytes(dump_report(redact_fields(fields, secrets_in(inherited(self.repo.settings.pass_env)))))
        return path

    def _match_variables(self, groups: Mapping[str, str]) -> dict[str, str]:
        """A group may capture a secret without the label that gives it away, so each must be in the clean text."""
        clean = self.log.scrub(f"{self.report.message}\n{self.report.trace}") if groups else ""
        scrubbed = {name: self.log.scrub(text) for name, text in groups.items()}
        return {
            f"RESOLVERD_MATCH_{name.upper()}": as_variable(text if text in clean else MARK)
            for name, text in scrubbed.items()
        }
