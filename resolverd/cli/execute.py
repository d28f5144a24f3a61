"""`exec`: run a command, and report and resolve its failure."""

import contextlib
import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, load_setup, named_config, timeout_option
from resolverd.errors import ResolverdError, explain

if TYPE_CHECKING:
    from resolverd.reporter.filing import Filing
    from resolverd.reporter.waiting import ReportLocation


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...")
@timeout_option
@config_option
def execute(argv: tuple[str, ...], timeout: float | None) -> int:
    """Run a command; if it fails, report that, and run it again once resolved.

    With no daemon, the report is resolved here and now. Exits with the command's code.
    """
    import tempfile

    from resolverd.util.process.relay import relay

    with tempfile.TemporaryFile() as printed:
        ran = relay(argv, printed)
        if not ran.code or ran.was_stopped:
            return ran.code
        from resolverd.reporter.filing import WithheldError

        try:
            location, known_answer = _wait_for_outcome(_file_failure(argv, ran.code, printed), timeout)
        except (ResolverdError, OSError, WithheldError) as error:
            # Whatever went wrong on our side, the caller is owed the command's own code.
            is_withheld = isinstance(error, WithheldError)
            output.warn(f"nothing was filed: {error}" if is_withheld else explain(error, Path.cwd()))
            return ran.code
        if not _say_outcome(location, known_answer):
            return ran.code
        output.say_on_stderr("running it again")
        return relay(argv, printed).code


def _file_failure(argv: Sequence[str], code: int, printed: IO[bytes]) -> "Filing":
    from resolverd.reporter.filing import file_draft
    from resolverd.reporter.from_log import draft_from_log
    from resolverd.reporter.siblings import source_of

    cwd, line = Path.cwd().resolve(), shlex.join(argv)
    repo = source_of(cwd)
    printed.seek(0)
    draft = dataclasses.replace(
        draft_from_log(printed, cwd, f"`{line}` exited {code}"),
        may_detect=False,
        command=line,
        # It is run from the repo's root. In this form it is the same as a check that changes folder first.
        reproduce=argv if cwd == repo else ["cd", str(cwd.relative_to(repo)), "&&", *argv],
    )
    return file_draft(draft, cwd)


def _wait_for_outcome(filing: "Filing", timeout: float | None) -> tuple["ReportLocation", str | None]:
    """The report after the wait, and the known answer that was printed before it."""
    from resolverd.reporter.feedback import feedback_for
    from resolverd.reporter.waiting import wait_for
    from resolverd.reports.notes import without_retry_caveat

    location, settings = filing.location, filing.settings
    feedback = feedback_for(location, named_config())
    output.say_on_stderr(f"filed {location.report.error_id}: {location.report.message}")
    if feedback.known_answer:
        output.say_on_stderr(f"known answer: {without_retry_caveat(feedback.known_answer)}")
    if feedback.is_paused:
        output.warn(feedback.warning or "")
    elif feedback.is_watched:
        location = wait_for(location, settings.timeout(timeout), settings.poll_interval())
    else:
        output.say_on_stderr("no daemon watches this repo, so it is being resolved here")
        _resolve_here(location, settings.timeout(timeout))
        location = wait_for(location, 0, 0)
    return location, feedback.known_answer


def _resolve_here(location: "ReportLocation", timeout: float) -> None:
    from resolverd import log
    from resolverd.daemon.once import resolve_one
    from resolverd.daemon.signals import Signals

    log.keep_off_stderr()
    setup = load_setup([str(location.repo)], for_resolving=True)
    with Signals(reload_on_hangup=False) as signals:
        problems = resolve_one(setup, signals, location, timeout)
    for problem in problems:
        output.warn(problem)
    if signals.stopped_by:
        raise click.exceptions.Exit(128 + signals.stopped_by)


def _say_outcome(location: "ReportLocation", known_answer: str | None) -> bool:
    """Print how the report ended, and return whether it was resolved."""
    from resolverd.operations.reporting import outcome_text
    from resolverd.reports.notes import without_known_answer, without_retry_caveat

    report = location.report
    if report.status.finished:
        outcome = without_retry_caveat(without_known_answer(outcome_text(report), known_answer))
        with contextlib.suppress(OSError):  # Whoever read it may have gone, as `head` does.
            output.say(f"resolverd: {outcome}", err=True)
    else:
        output.warn(f"the report is still {report.status}; `resolverd wait {report.error_id}` waits for it")
    return report.status == "resolved"
