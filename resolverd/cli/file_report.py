"""`report` and `wait`: file a report and wait for its outcome, on this machine or over HTTP."""

import contextlib
import dataclasses
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from resolverd.cli import output
from resolverd.cli.options import (
    check_seconds,
    config_option,
    json_option,
    load_to_look,
    named_config,
    repo_option,
    timeout_option,
)
from resolverd.errors import UsageError, explain
from resolverd.reports.report import CATEGORIES, SEVERITIES, short_key
from resolverd.util.text import decode

if TYPE_CHECKING:
    from resolverd.reporter.endpoint import Endpoint
    from resolverd.reporter.models import Draft, Receipt
    from resolverd.reporter.settings import ReporterSettings
    from resolverd.reporter.waiting import ReportLocation

_CATEGORIES = click.Choice(CATEGORIES, case_sensitive=False)
_SEVERITIES = click.Choice(SEVERITIES, case_sensitive=False)
_LONGEST_TRACE_FILE = 64 << 20


endpoint_option = click.option(
    "--endpoint",
    envvar="RESOLVERD_ENDPOINT",
    metavar="URL",
    help="A resolverd's HTTP intake. Default: $RESOLVERD_ENDPOINT.",
)
poll_option = click.option(
    "--poll-interval",
    type=float,
    callback=check_seconds,
    metavar="SECONDS",
    help="For disks that hide changes. Default: 5.",
)


@click.command()
@click.argument("target", required=False)
@click.option("--message", "-m", metavar="TEXT", help="The error. Not needed with --log.")
@click.option("--stack-trace-file", metavar="FILE|-")
@click.option("--log", metavar="FILE|-", help="A build or test log, to be triaged.")
@click.option("--category", type=_CATEGORIES)
@click.option("--severity", type=_SEVERITIES)
@click.option("--command", metavar="TEXT", help="What failed, such as an MCP tool's name. It is never run.")
@click.option("--module", "modules", multiple=True, metavar="NAME")
@click.option("--task", metavar="TEXT", help="What you were trying to do.")
@click.option("--wait/--no-wait", default=None, help="Default: wait.")
@timeout_option
@poll_option
@endpoint_option
@json_option
@config_option
def report(wait: bool | None, timeout: float | None, poll_interval: float | None, as_json: bool, **given: Any) -> int:
    """File an error report, and wait for its answer.

    TARGET is the name of a repo beside this one; by default it is detected. Exits 1 if the report fails.
    """
    from resolverd.reporter.feedback import feedback_for
    from resolverd.reporter.filing import WithheldError, file_draft

    try:
        if (draft := _draft(**given)).endpoint:
            return _report_over_http(draft, wait, timeout, as_json)
        filing = file_draft(draft, Path.cwd())
    except WithheldError as withheld:
        output.warn(f"nothing was filed: {withheld}")
        if as_json:
            output.say_json({"filed": False, "warnings": [str(withheld)]})
        return 0
    location = filing.location
    if not as_json:
        _describe(location, filing.detected_by)
    feedback = feedback_for(location, named_config())
    warnings: list[str] = []
    _warn(warnings, *filing.warnings, feedback.warning)
    if feedback.known_answer:
        output.say(f"Known answer: {feedback.known_answer}", err=as_json)
    waits = filing.settings.wait_by_default if wait is None else wait
    location = _wait(location, filing.settings, timeout, poll_interval, warnings) if waits else location
    facts = {"filed": True, "detected": filing.detected_by is not None, "known_answer": feedback.known_answer}
    return _conclude(location, as_json, warnings, facts, has_waited=waits)


@click.command("wait")
@click.argument("wanted", metavar="ID")
@timeout_option
@poll_option
@repo_option
@endpoint_option
@json_option
@config_option
def wait_command(
    wanted: str,
    timeout: float | None,
    poll_interval: float | None,
    repos: tuple[str, ...],
    endpoint: str | None,
    as_json: bool,
) -> int:
    """Wait for the answer to a report that was filed earlier."""
    if endpoint:
        server, settings = _connect(endpoint)
        return _conclude_over_http(server.wait(wanted, settings.timeout(timeout)), as_json, {}, has_waited=True)
    from resolverd.operations.reporting import locate
    from resolverd.reporter.feedback import feedback_for

    location, settings = locate(wanted, Path.cwd(), lambda: load_to_look(repos), nearby=not repos)
    warnings: list[str] = []
    if not location.report.status.finished:
        if not as_json:
            output.say_on_stderr(f"waiting for {short_key(location.key)}")
        _warn(warnings, feedback_for(location, named_config()).warning)
    location = _wait(location, settings, timeout, poll_interval, warnings)
    return _conclude(location, as_json, warnings, {}, has_waited=True)


def _draft(message: str | None, stack_trace_file: str | None, log: str | None, **rest: Any) -> "Draft":
    from resolverd.reporter.models import Draft

    if message is None and log is None:
        raise UsageError("there is nothing to report; give --message TEXT or --log FILE")
    if log == stack_trace_file == "-":
        raise UsageError("only one of --log and --stack-trace-file can read standard input; name a file for the other")
    draft = Draft(message=message or "")
    if log is not None:
        from resolverd.reporter.from_log import draft_from_log

        with _opened(log) as stream:
            draft = draft_from_log(stream, Path.cwd(), message)
        if message and draft.message not in (message, *draft.trace.splitlines()):
            draft = dataclasses.replace(draft, trace=f"{draft.message}\n\n{draft.trace}")
    if stack_trace_file is not None:
        with _opened(stack_trace_file) as stream:
            trace = decode(stream.read(_LONGEST_TRACE_FILE))
        draft = dataclasses.replace(draft, trace="\n\n".join(filter(None, [trace, draft.trace])))
    given = {key: value for key, value in {**rest, "message": message}.items() if value is not None}
    return dataclasses.replace(draft, **given)


@contextlib.contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    try:
        stdin = sys.stdin.buffer if sys.stdin else io.BytesIO()
        with contextlib.nullcontext(stdin) if name == "-" else open(name, "rb") as stream:
            yield stream
    except IsADirectoryError:
        raise UsageError(f"{name} is a folder; name a file in it") from None
    except OSError as error:
        raise UsageError(explain(error, name)) from None


def _describe(location: "ReportLocation", detected_by: str | None) -> None:
    from resolverd.util.worktrees import label_of

    report = location.report
    target = label_of(location.repo) + (f" (detected from {detected_by})" if detected_by else "")
    output.say_fields(Key=short_key(location.key))
    output.say_fields(ID=report.error_id, Category=report.category, Severity=report.severity, Target=target)
    affected = ", ".join(report.affected_files[:10])
    output.say_fields(Report=location.file, Markdown=location.file.with_suffix(".md"), Affected=affected)


def _warn(warnings: list[str], *new: str | None) -> None:
    """Print the new warnings, and add them to those that `--json` lists."""
    for warning in filter(None, new):
        output.warn(warning)
        warnings.append(warning)


def _wait(
    location: "ReportLocation",
    settings: "ReporterSettings",
    timeout: float | None,
    poll_interval: float | None,
    warnings: list[str],
) -> "ReportLocation":
    from resolverd.reporter.waiting import wait_for

    seconds = settings.timeout(timeout)
    if timeout is not None and seconds < timeout:
        _warn(warnings, f"waiting {seconds:g} s, which is wait_mode.max_timeout")
    location = wait_for(location, seconds, settings.poll_interval(poll_interval))
    if not location.report.status.finished:
        later = f"`resolverd wait {short_key(location.key)}` waits again"
        _warn(warnings, f"timed out after {seconds:g} s; the report is still {location.report.status}. {later}")
    return location


def _conclude(
    location: "ReportLocation", as_json: bool, warnings: Sequence[str], facts: dict[str, Any], *, has_waited: bool
) -> int:
    """Print the outcome, and return the exit code."""
    from resolverd.operations.reporting import as_data, outcome_text
    from resolverd.reports.notes import without_known_answer

    if as_json:
        timed_out = has_waited and not location.report.status.finished
        output.say_json(as_data(location) | facts | {"timed_out": timed_out, "warnings": warnings})
    elif has_waited and (location.report.status.finished or location.report.notes):
        output.say(without_known_answer(outcome_text(location.report), facts.get("known_answer")))
    return int(location.report.status == "failed")


def _report_over_http(draft: "Draft", wait: bool | None, timeout: float | None, as_json: bool) -> int:
    server, settings = _connect(draft.endpoint or "")
    filed = server.file(draft, Path.cwd())
    if not as_json:
        output.say_fields(ID=filed.error_id, Category=filed.category, Severity=filed.severity)
        output.say_fields(Target=filed.repo, Report=filed.file)
    if filed.known_answer:
        output.say(f"Known answer: {filed.known_answer}", err=as_json)
    waits = settings.wait_by_default if wait is None else wait
    latest = server.wait(filed.error_id, settings.timeout(timeout)) if waits else filed
    return _conclude_over_http(latest, as_json, {"filed": True, "known_answer": filed.known_answer}, has_waited=waits)


def _connect(url: str) -> tuple["Endpoint", "ReporterSettings"]:
    from resolverd.reporter.endpoint import Endpoint
    from resolverd.reporter.settings import settings_for
    from resolverd.reporter.siblings import source_of

    source = source_of(Path.cwd())
    return Endpoint(url, config=named_config()), settings_for(source, source)


def _conclude_over_http(seen: "Receipt", as_json: bool, facts: dict[str, Any], *, has_waited: bool) -> int:
    from resolverd.reports.notes import without_known_answer

    timed_out = has_waited and seen.status not in ("resolved", "failed")
    warnings: list[str] = []
    if timed_out:
        _warn(warnings, f"timed out; the report is still {seen.status}. `resolverd wait {seen.error_id}` waits again")
    if as_json:
        about = {"error_id": seen.error_id, "category": seen.category, "severity": seen.severity, "target": seen.repo}
        outcome = {"resolution_status": seen.status, "resolution_notes": seen.notes, "timed_out": timed_out}
        output.say_json({**about, "url": seen.file, **outcome, **facts, "warnings": warnings})
    elif has_waited and not timed_out:
        output.say(without_known_answer(f"{seen.status.capitalize()}. {seen.notes}", facts.get("known_answer")))
    return int(seen.status == "failed")


COMMANDS = (report, wait_command)
