"""Talks to the checkup's process, through a folder for each report.

Starting that process takes many times as long as examining one more report. So in a backlog it goes on to the reports
that are next, and their workers find the answers waiting.
"""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from resolverd.checkup.finding import Examination, Finding, Request
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.fixes.checks.discover import permitted_command
from resolverd.redact import scrub, secrets_in
from resolverd.reports.folder.claim import Claim
from resolverd.reports.folder.read import read_report
from resolverd.reports.folder.retry_offer import RetryOffer
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, dump_report
from resolverd.resolver.attempt import fields_for_commands
from resolverd.resolver.job import Job
from resolverd.util.files import write_scratch
from resolverd.util.process.environment import inherited, own_python
from resolverd.util.process.run import Command, RunLimits, run
from resolverd.util.text import decode, last_lines

_EXAMINE_SECONDS = 60
# What was found ahead of a report's turn is believed for this long after the process has ended.
_FRESH_SECONDS = 10
_ANSWER = "examination.json"


class Question(NamedTuple):
    """All that the process is told of one report."""

    report: bytes
    request: bytes

    @classmethod
    def about(cls, repo: Repo, report: Report, progress: Progress, *, mend: bool) -> "Question":
        failed = {each.playbook for each in progress.tried if each.reason and not each.mended}
        request = Request(
            mend=mend,
            can_retry=bool(RetryOffer.find(repo.path, report.digest) or permitted_command(report.reproduce, repo)),
            playbooks=tuple(name for name in repo.packaged_playbooks if name not in failed),
            applied=progress.remedies,
        )
        fields = fields_for_commands(report, progress.symptom, secrets_in(inherited(repo.settings.pass_env)))
        return cls(dump_report(fields), json.dumps(asdict(request)).encode())

    def write_in(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        write_scratch(folder / "report.json", self.report)
        write_scratch(folder / "request.json", self.request)


def command_for(folders: Iterable[Path]) -> Command:
    return Command('exec "$_RESOLVERD_PYTHON" -Pm resolverd.checkup "$@"', tuple(map(str, folders)))


def answer_in(folder: Path) -> Examination | None:
    try:
        stored = json.loads((folder / _ANSWER).read_bytes())
    except (OSError, ValueError):
        return None
    return Examination(**stored | {"findings": [Finding(**each) for each in stored["findings"]]})


def examination_for(job: Job, claim: Claim) -> Examination | str:
    """Returns what examining the checkout finds for the report, or else why that could not be done."""
    question = Question.about(job.repo, claim.report, claim.progress, mend=False)
    found, fresh_until = job.backlog.examined.pop(question, (None, 0.0))
    return found if found and time.monotonic() < fresh_until else _examine(job, claim, question)


def _examine(job: Job, claim: Claim, own: Question) -> Examination | str:
    variables, printed = inherited(job.repo.settings.pass_env), bytearray()
    questions = [own, *_questions_ahead(job)]
    assert claim.progress.owner
    with job.ledger.state.scratch(job.key) as scratch:
        folders = [scratch / str(number) for number in range(len(questions))]
        for question, folder in zip(questions, folders, strict=True):
            question.write_in(folder)
        ended = run(
            command_for(folders),
            cwd=job.repo.path,
            env={**variables, **own_python()},
            owner=claim.progress.owner,
            limits=RunLimits(_EXAMINE_SECONDS, give_up=_has_doubled_the_wait(folders[0])),
            stop=job.stop,
            output=printed.extend,
        )
        found, *ahead = map(answer_in, folders)
    fresh_until = time.monotonic() + _FRESH_SECONDS
    job.backlog.examined.clear()
    job.backlog.examined.update(
        (question, (each, fresh_until)) for question, each in zip(questions[1:], ahead, strict=True) if each
    )
    return found or f"that {ended.how}. {scrub(last_lines(decode(bytes(printed)), 1), secrets_in(variables))}".strip()


def _questions_ahead(job: Job) -> Iterator[Question]:
    for path in job.backlog.paths:
        with contextlib.suppress(OSError, ResolverdError):  # Its own worker will meet the error, and report it.
            if filed := read_report(job.folder, path):
                yield Question.about(job.repo, filed.report, Progress(since=0), mend=False)


def _has_doubled_the_wait(folder: Path) -> Callable[[], bool]:
    """Returns a test of whether the first report has waited as long for the others as it did for its own answer."""
    started = unanswered_at = time.monotonic()

    def has_doubled() -> bool:
        nonlocal unanswered_at
        if answer_in(folder) is None:
            unanswered_at = time.monotonic()
        return time.monotonic() - unanswered_at > unanswered_at - started

    return has_doubled
