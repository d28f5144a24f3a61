"""One playbook run on one report: the shell that its commands share, and its part of the claim."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from resolverd.config.playbook import PlaybookMatch
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.fixes.agents.fixer import fixer_of
from resolverd.fixes.checks.lock import ChecksLock
from resolverd.redact import MARK, redact_fields, secrets_in
from resolverd.reports import outcome
from resolverd.reports.folder.claim import Claim
from resolverd.reports.folder.retry_offer import RetryOffer
from resolverd.reports.notes import working
from resolverd.reports.policy import Lane
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, dump_report
from resolverd.resolver.job import Job
from resolverd.resolver.plan import Plan
from resolverd.shell import CommandResult, Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.files import write_scratch
from resolverd.util.process.environment import as_variable, inherited, own_python
from resolverd.util.process.run import Command
from resolverd.util.process.tree import new_owner


class Attempt:
    """What a runner is given."""

    def __init__(
        self, job: Job, claim: Claim, plan: Plan, matched: PlaybookMatch, scratch: Path, log: AttemptLog
    ) -> None:
        self._job, self._claim, self._symptom = job, claim, matched.symptom
        self.repo, self.report, self.playbook, self.plan = job.repo, claim.report, matched.playbook, plan
        self.key, self.report_path, self.ledger, self.outbox_writer = job.key, job.path, job.ledger, job.outbox_writer
        self.scratch, self.log = scratch, log
        self._doing = ""
        # Set by a runner whose work rests on objects in the user's git. It is asked only after a failure.
        self.has_its_objects: Callable[[], bool] = lambda: True
        self.redacted_fields = fields_for_commands(self.report, matched.symptom, log.secrets)
        assert claim.progress.owner
        self.shell = Shell(
            cwd=job.repo.path,
            env=variables_for_commands(job.repo, self.report, self.redacted_fields, matched, scratch, log),
            owner=claim.progress.owner,
            log=log,
            stop=job.stop,
            notes_file=scratch / "notes",
            checks_lock=ChecksLock(job.repo, job.folder, claim.progress.owner, job.stop, self._waiting_for_checks).held,
        )

    @property
    def retry_offer(self) -> RetryOffer | None:
        """Set while the reporter stands ready to run its command again."""
        return RetryOffer.find(self.repo.path, self.report.digest)

    @property
    def progress(self) -> Progress:
        """The claim's progress, without what another playbook saved for itself."""
        progress = self._claim.progress
        if progress.playbook == self.playbook.name:
            return progress
        return replace(progress.after_attempt(), playbook=self.playbook.name)

    def save(self, **changes: Any) -> None:
        """Changes fields of the progress, on disk, for this process or a later one."""
        self._claim.save(replace(self.progress, **changes))

    def run(self, label: str, command: Command, *, leave_running: bool = False) -> CommandResult:
        """Runs one of the playbook's own commands in the checkout."""

        def say_it_runs() -> None:
            # Notes that cannot be written are no reason to end the command.
            with contextlib.suppress(OSError, ResolverdError):
                self.say(f"its `{label}` is running, for up to {self.playbook.timeout:g} s")

        return self.shell.run(label, command, self.playbook.timeout, leave_running=leave_running, if_slow=say_it_runs)

    @property
    def may_only_decline(self) -> bool:
        """Whether it was started ahead of its turn for a worker, only to find out if it needs one."""
        return self._job.lane is Lane.WHEN

    def say(self, doing: str) -> None:
        """Puts the current step in the notes, which the reporter prints if the attempt outlasts its wait."""
        self._doing = doing
        self._claim.say(working(f"{self.playbook.name}: {doing}."))

    def record_sandbox(self, name: str) -> None:
        self.ledger.attempts.record_sandbox(self.key, name)

    def is_wanted(self) -> bool:
        return self._claim.is_wanted()

    def release_checkout(self) -> None:
        self._job.release_checkout()

    def refuse_cancel(self) -> None:
        self._job.stop.cancellable = False

    def disown_servers(self) -> None:
        """Changes the claim's mark, so that after a kill nobody ends what we meant to leave running."""
        self._claim.save(replace(self._claim.progress, owner=new_owner()))

    def was_tried_before_retry(self) -> bool:
        """Whether this playbook ran on the report before a person retried it, and so once saw its verify fail."""
        earlier = self.ledger.attempts.of(self.key) if self.plan.retry and not self._symptom else ()
        return any(each.playbook == self.playbook.name and each.result in ("done", "failed") for each in earlier)

    def has_fixed_another(self) -> bool:
        """Whether this playbook has resolved a report in the repo since this one was filed."""
        since = self.plan.first_seen
        if since is None or self._symptom:
            return False
        return self.ledger.history.fixed_since(self.repo.path, since, self.playbook.name)

    @contextlib.contextmanager
    def _waiting_for_checks(self) -> Iterator[None]:
        doing = self._doing or "running the repo's checks"
        self.say("waiting for the repo's checks, which are running for another report")
        yield
        self.say(doing)


def variables_for_commands(
    repo: Repo, report: Report, fields: Mapping[str, Any], matched: PlaybookMatch, scratch: Path, log: AttemptLog
) -> dict[str, str]:
    """Writes the scrubbed `fields` where the commands find them, and returns the commands' variables."""
    write_scratch(copy := scratch / "report.json", dump_report(fields))
    # A group may capture a secret without the label that gives it away, so each must be in the scrubbed text.
    clean = log.scrub(f"{report.message}\n{report.trace}\n{matched.symptom}") if matched.groups else ""
    groups = {name.upper(): log.scrub(text) for name, text in matched.groups.items()}
    return {
        **inherited(repo.settings.pass_env),
        "RESOLVERD_REPORT": str(copy),
        "RESOLVERD_ERROR_ID": as_variable(log.scrub(report.error_id)),
        "RESOLVERD_REPO": str(repo.path),
        **own_python(),
        **{f"RESOLVERD_MATCH_{name}": as_variable(text if text in clean else MARK) for name, text in groups.items()},
    }


def fields_for_commands(report: Report, symptom: str, secrets: Collection[str]) -> dict[str, Any]:
    """Returns the scrubbed copy of the report, with the error that a fix uncovered, if any, in place of its own."""
    fields = outcome.claimed(report, outcome.reporter_notes(report), new_attempt=True)
    return dict(redact_fields(fields | ({"error_message": symptom, "stack_trace": ""} if symptom else {}), secrets))


@contextlib.contextmanager
def open_attempt(job: Job, claim: Claim, plan: Plan, matched: PlaybookMatch, log_file: Path) -> Iterator[Attempt]:
    """Yields an attempt with its scratch folder and its log, while the checkout's lock bears its mark."""
    assert job.checkout and claim.progress.owner
    kind = matched.playbook.fixer
    # A fixer has all the variables that other commands do, and its own key besides.
    variables = fixer_of(job.repo, kind).variables if kind else inherited(job.repo.settings.pass_env)
    try:
        job.checkout.record_owner(claim.progress.owner)
        with (
            job.ledger.state.scratch(job.key) as scratch,
            contextlib.closing(AttemptLog(log_file, secrets_in(variables))) as log,
        ):
            yield Attempt(job, claim, plan, matched, scratch, log)
    finally:
        job.checkout.record_owner(0)
