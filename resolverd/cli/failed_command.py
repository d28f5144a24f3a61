"""What `exec` does once its command has failed: files one report, and runs the command again after each fix."""

import contextlib
import dataclasses
import os
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import click

from resolverd import log
from resolverd.cli import output
from resolverd.cli.options import load_setup, named_config
from resolverd.errors import ResolverdError, explain
from resolverd.operations.reporting import outcome_text
from resolverd.redact import scrub, secrets_in
from resolverd.reporter.earlier_failures import as_reproduce
from resolverd.reporter.feedback import feedback_for
from resolverd.reporter.filing import Filing, WithheldError, file_draft
from resolverd.reporter.from_log import draft_from_log
from resolverd.reporter.siblings import repo_around, source_of
from resolverd.reporter.surroundings import surroundings_of
from resolverd.reporter.waiting import TICK_SECONDS, ReportLocation, poll_report, reread
from resolverd.reports.folder.retry_offer import Retried, RetryOffer
from resolverd.reports.headline import headline
from resolverd.reports.notes import retry_passed, without_known_answer
from resolverd.reports.report import Report, Status, short_key
from resolverd.resolver.runners.steps import quoted
from resolverd.util.process.relay import relay
from resolverd.util.spelling import real_path
from resolverd.util.text import decode, last_lines, one_line, printable

_KEPT_BYTES = 40_000
# Progress is told once the wait is long enough to wonder about, and again when it has been silent for long.
_QUIET_SECONDS, _SILENT_SECONDS = 1, 30


class FailedCommand:
    def __init__(self, argv: Sequence[str], code: int, *, may_retry: bool) -> None:
        self._argv, self._code, self._may_retry = argv, code, may_retry
        self._offer: RetryOffer | None = None
        # The last retry, and how long all have taken, which does not count as waiting.
        self._retried: Retried | None = None
        self._retry_seconds = 0.0
        # The resolver stopped waiting for the last retry, which still came after its fix.
        self._was_resolved_during_retry = False
        self._started_at = self._told_at = time.monotonic()
        self._told = ""

    def resolve(self, printed: IO[bytes], timeout: float | None) -> int:
        """Returns the code of the command's last run. Whatever goes wrong on our side, the caller is owed that."""
        try:
            if repo_around(Path.cwd()) is None:
                output.warn(f"nothing was filed: {Path.cwd()} is not in a git repo. {_way_into_a_repo(Path.cwd())}")
                return self._code
            with contextlib.ExitStack() as offered:
                location, known_answer = self._wait(self._file(printed, offered), timeout)
            self._say_outcome(self._with_last_retry(location), known_answer)
        except WithheldError as error:
            output.warn(f"nothing was filed: {error}")
        except (ResolverdError, OSError) as error:
            output.warn(explain(error, Path.cwd()))
        return self._code

    def _file(self, printed: IO[bytes], offered: contextlib.ExitStack) -> Filing:
        def offer_retry(repo: Path, report: Report) -> None:
            with contextlib.suppress(OSError):  # A sandbox may keep us out of .git. We then retry only at the end.
                self._offer = offered.enter_context(RetryOffer.made(repo, report.digest))

        cwd, line = real_path(Path.cwd()), shlex.join(self._argv)
        repo = source_of(cwd)
        printed.seek(0)
        draft = dataclasses.replace(
            draft_from_log(printed, cwd, f"`{line}` exited {self._code}"),
            may_detect=False,
            command=line,
            reproduce=as_reproduce(self._argv, cwd, repo) if self._may_retry else (),
            environment=surroundings_of(self._argv, self._code, cwd, repo),
        )
        return file_draft(draft, cwd, offer_retry if self._may_retry else None)

    def _wait(self, filing: Filing, asked: float | None) -> tuple[ReportLocation, str | None]:
        """Returns the report after the wait, and the known answer that was printed before it."""
        location, timeout = filing.location, filing.settings.timeout(asked)
        feedback = feedback_for(location, named_config())
        output.say_on_stderr(f"filed {short_key(location.key)}: {headline(location.report.message)}")
        if feedback.known_answer:
            output.say_on_stderr(f"known answer: {feedback.known_answer}")
        if feedback.is_paused:
            output.warn(feedback.warning or "")
        elif feedback.is_watched:
            deadline = time.monotonic() + timeout
            for seen in poll_report(location, float("inf"), filing.settings.poll_interval()):
                if seen.report.status.finished or time.monotonic() - self._retry_seconds >= deadline:
                    break
                self._attend(seen)
                time.sleep(TICK_SECONDS)
        else:
            output.say_on_stderr("no daemon watches this repo, so it is being resolved here")
            self._resolve_here(location, timeout)
        return reread(location) or location, feedback.known_answer

    def _resolve_here(self, location: ReportLocation, timeout: float) -> None:
        from resolverd.daemon.once import resolve_one
        from resolverd.daemon.signals import Signals

        log.keep_off_stderr()
        setup = load_setup([str(location.repo)], for_resolving=True)
        with Signals(reload_on_hangup=False) as signals:
            problems = resolve_one(
                setup, signals, location, timeout, lambda: self._attend(reread(location) or location)
            )
        for problem in problems:
            output.warn(problem)
        if signals.stopped_by:
            raise click.exceptions.Exit(128 + signals.stopped_by)

    def _attend(self, location: ReportLocation) -> None:
        """Runs the command if the resolver asks, and otherwise says what is being done."""
        if self._offer and (question := self._offer.take_question()):
            self._offer.give(question, self._retry())
            self._was_resolved_during_retry = (reread(location) or location).report.status is Status.RESOLVED
            self._told, self._told_at = location.report.notes, time.monotonic()
            return
        now, notes = time.monotonic(), location.report.notes
        is_news = notes != self._told and not location.report.status.finished
        if notes and now - self._told_at >= (_QUIET_SECONDS if is_news else _SILENT_SECONDS):
            doing = one_line(notes.partition("\n")[0].removeprefix("Wait: "))
            output.say_on_stderr(f"{now - self._started_at:.0f} s: {doing}")
            self._told, self._told_at = notes, now

    def _retry(self) -> Retried:
        output.say_on_stderr("running it again")
        started = time.monotonic()
        with tempfile.TemporaryFile() as printed:
            ran = relay(self._argv, printed)
            if ran.was_stopped:
                raise click.exceptions.Exit(ran.code)
            is_cut = printed.seek(max(printed.tell() - _KEPT_BYTES, 0)) > 0
            # A line that is cut may begin inside a secret.
            text = printable(decode(printed.read().partition(b"\n")[2] if is_cut else printed.read()))
        self._retry_seconds += time.monotonic() - started
        self._code = ran.code
        self._retried = Retried(ran.code, last_lines(scrub(text, secrets_in(os.environ)), 200, 1000))
        return self._retried

    def _with_last_retry(self, location: ReportLocation) -> ReportLocation:
        """Sees to it that a finished report agrees with the last run, if its resolver did not wait for that."""
        report = location.report
        is_resolved = report.status is Status.RESOLVED
        if is_resolved and self._may_retry and self._code and not self._was_resolved_during_retry:
            self._retry()
        is_recorded = is_resolved != bool(self._code) and (
            self._code or retry_passed(quoted(report.command)) in report.notes
        )
        if not self._retried or not report.status.finished or is_recorded:
            return location
        from resolverd.operations.retries import record_retry

        record_retry(load_setup([str(location.repo)], salvage=True), location, self._code, self._retried.output)
        return reread(location) or location

    def _say_outcome(self, location: ReportLocation, known_answer: str | None) -> None:
        report = location.report
        if not report.status.finished:
            output.warn(f"the report is still {report.status}; `resolverd wait {short_key(location.key)}` waits for it")
            return
        with contextlib.suppress(OSError):  # Whoever read it may have gone, as `head` does.
            output.say(f"resolverd: {without_known_answer(outcome_text(report), known_answer)}", err=True)


def _way_into_a_repo(folder: Path) -> str:
    if below := sorted(each.parent.name for each in folder.glob("*/.git")):
        return f"Did you mean to run it in {' or '.join(below[:3])}?"
    return "If it came from an archive, clone the project instead: its commands may need git too."
