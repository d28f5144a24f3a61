"""report and wait."""

import contextlib
import dataclasses
import importlib.util
import io
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from resolverd.cli import file_report_http, output
from resolverd.cli.options import config_option, json_option, load_setup, named_config, repo_option
from resolverd.errors import UsageError, explain
from resolverd.reports.report import CATEGORIES, SEVERITIES

if TYPE_CHECKING:
    from resolverd.reporter.filing import Filing
    from resolverd.reporter.models import Draft
    from resolverd.reporter.settings import ReporterSettings
    from resolverd.reporter.waiting import ReportLocation

_CATEGORIES = click.Choice(CATEGORIES, case_sensitive=False)
_SEVERITIES = click.Choice(SEVERITIES, case_sensitive=False)
_LONGEST_TRACE_FILE = 64 << 20


def _seconds(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or value < 0):
        raise click.BadParameter("give a number of seconds, 0 or more")
    return value


timeout_option = click.option("--timeout", type=float, callback=_seconds, metavar="SECONDS", help="Default: 300.")
endpoint_option = click.option(
    "--endpoint",
    envvar="RESOLVERD_ENDPOINT",
    metavar="URL",
    help="A resolverd's HTTP intake. Default: $RESOLVERD_ENDPOINT.",
)
poll_option = click.option(
    "--poll-interval", type=float, callback=_seconds, metavar="SECONDS", help="For disks that hide changes. Default: 5."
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
            return file_report_http.report(draft, wait, timeout, as_json)
        filing = file_draft(draft, Path.cwd())
    except WithheldError as withheld:
        output.warn(f"nothing was filed: {withheld}")
        if as_json:
            output.say_json({"filed": False, "warnings": [str(withheld)]})
        return 0
    if not as_json:
        _describe(filing)
    feedback, location = feedback_for(filing.location, named_config()), filing.location
    warnings = list(filter(None, [*filing.warnings, feedback.warning]))
    for warning in warnings:
        output.warn(warning)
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
def wait_later(
    wanted: str,
    timeout: float | None,
    poll_interval: float | None,
    repos: tuple[str, ...],
    endpoint: str | None,
    as_json: bool,
) -> int:
    """Wait for the answer to a report that was filed earlier."""
    if endpoint:
        return file_report_http.wait(endpoint, wanted, timeout, as_json)
    from resolverd.operations.reporting import locate
    from resolverd.reporter.feedback import feedback_for

    location, settings = locate(wanted, Path.cwd(), lambda: load_setup(repos), nearby=not repos)
    warnings = []
    if not location.report.status.finished and (warning := feedback_for(location, named_config()).warning):
        output.warn(warning)
        warnings.append(warning)
    return _conclude(
        _wait(location, settings, timeout, poll_interval, warnings), as_json, warnings, {}, has_waited=True
    )


def _draft(message: str | None, stack_trace_file: str | None, log: str | None, **rest: Any) -> "Draft":
    from resolverd.reporter.models import Draft
    from resolverd.util.text import decode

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
    return dataclasses.replace(
        draft, **{key: value for key, value in {**rest, "message": message}.items() if value is not None}
    )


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


def _describe(filing: "Filing") -> None:
    report, file = filing.location.report, filing.location.folder / filing.location.path
    rows = {"ID": report.error_id, "Category": report.category, "Severity": report.severity}
    rows |= {
        "Target": filing.location.repo.name + (f" (detected from {filing.detected_by})" if filing.detected_by else ""),
        "Report": str(file),
    }
    rows |= {"Markdown": str(file.with_suffix(".md")), "Affected": ", ".join(report.affected_files[:10])}
    output.facts(rows)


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
        warnings.append(f"waiting {seconds:g} s, which is wait_mode.max_timeout")
        output.warn(warnings[-1])
    location = wait_for(location, seconds, settings.poll_interval(poll_interval))
    if not location.report.status.finished:
        later = f"`resolverd wait {location.report.error_id}` waits again"
        warnings.append(f"timed out after {seconds:g} s; the report is still {location.report.status}. {later}")
        output.warn(warnings[-1])
    return location


def _conclude(
    location: "ReportLocation", as_json: bool, warnings: Sequence[str], facts: dict[str, Any], *, has_waited: bool
) -> int:
    from resolverd.operations.reporting import as_data, outcome_text

    if as_json:
        timed_out = has_waited and not location.report.status.finished
        output.say_json(as_data(location) | facts | {"timed_out": timed_out, "warnings": warnings})
    elif has_waited and (location.report.status.finished or location.report.notes):
        output.say(output.unrepeated(outcome_text(location.report), facts.get("known_answer")))
    return int(location.report.status == "failed")


@click.command()
@config_option
def mcp() -> None:
    """Serve report, wait, answers and triage to an agent, over stdio."""
    if importlib.util.find_spec("mcp") is None:
        raise UsageError(
            "the MCP SDK is not installed; install resolverd with its extra: "
            "pipx install --force '.[mcp]', or pip install '.[mcp]'"
        )
    from resolverd.cli.mcp import make_server

    config = named_config()
    make_server(lambda: load_setup(config=config), config).run()


COMMANDS = (report, wait_later, mcp)
