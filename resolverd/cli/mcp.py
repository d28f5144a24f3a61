"""`resolverd mcp`: the reporter's tools, for an agent, over stdio."""

import contextlib
import functools
import io
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from resolverd import __version__
from resolverd.cli import options
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.operations.answers import find_answers
from resolverd.operations.reporting import as_data, locate
from resolverd.operations.triage import absolute_root, project_at, triage_file, triage_stream
from resolverd.reporter.feedback import feedback_for
from resolverd.reporter.filing import WithheldError, file_draft
from resolverd.reporter.models import Draft
from resolverd.reporter.settings import ReporterSettings
from resolverd.reporter.waiting import ReportLocation, wait_for
from resolverd.reports.report import Category, Severity
from resolverd.triage.markdown import to_markdown

_INSTRUCTIONS = (
    "When an error blocks you and its cause lies in a repo or its set-up, call report. If it is still pending, call "
    "wait. The notes open with your next step: retry, restart a server, skip, or fetch a person."
)
# Clients commonly give a call one minute.
_WAIT_SECONDS = 50
_SLICE_SECONDS = 4
_LOG_SUFFIXES = (".log", ".txt", ".out")


def make_server(config: str | None) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(
        "resolverd", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    load_setup = functools.partial(options.load_setup, salvage=True, config=config)
    reads_only = ToolAnnotations(read_only_hint=True)
    # This server may run far from the repos, so it remembers where it filed.
    filed: dict[str, tuple[ReportLocation, ReporterSettings]] = {}

    @server.tool(annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False))
    async def report(
        message: str,
        target: str | None = None,
        stack_trace: str = "",
        category: Category | None = None,
        severity: Severity | None = None,
        command: str | None = None,
        modules: list[str] | None = None,
        task: str | None = None,
        cwd: str = ".",
        wait_seconds: float = 0,
    ) -> dict[str, Any]:
        """File an error report, so that it gets fixed.

        message: the error, word for word. target: the name of the repo at fault, beside the one in cwd; detected if
        left out. command: what failed, such as an MCP tool's name. wait_seconds: how long to wait for the answer.
        """
        draft = Draft(
            message=message,
            trace=stack_trace,
            target=target,
            category=category,
            severity=severity,
            command=command,
            modules=modules or (),
            task=task,
        )
        with _as_tool_error():
            filing = await anyio.to_thread.run_sync(file_draft, draft, Path(cwd).expanduser())
            filed[filing.location.report.error_id] = filing.location, filing.settings
            feedback = await anyio.to_thread.run_sync(feedback_for, filing.location, config)
            location = await _wait(filing.location, filing.settings, wait_seconds)
        warnings = list(filter(None, [*filing.warnings, feedback.warning]))
        facts = {
            "detected": filing.detected_by is not None,
            "known_answer": feedback.known_answer,
            "warnings": warnings,
        }
        return as_data(location) | facts

    @server.tool(annotations=reads_only)
    async def wait(error_id: str, timeout: float = _WAIT_SECONDS) -> dict[str, Any]:
        """Wait until a report is resolved or failed. If it is still pending or in_progress, call this again."""
        with _as_tool_error():
            if error_id not in filed:
                filed[error_id] = await anyio.to_thread.run_sync(locate, error_id, Path.cwd(), load_setup)
            location, settings = filed[error_id]
            return as_data(await _wait(location, settings, timeout))

    @server.tool(annotations=reads_only)
    def answers(text: str, limit: int = 5) -> dict[str, Any]:
        """Look up how this error, or one like it, was resolved before."""
        with _as_tool_error():
            return {"answers": find_answers(load_setup(), text, max(limit, 1))}

    @server.tool(annotations=reads_only, structured_output=False)
    def triage(log: str = "", path: str | None = None, root: str = ".") -> str:
        """Reduce a build or test log to its root causes. Give its text as log, or a .log, .txt or .out path."""
        with _as_tool_error():
            top = absolute_root(root)
            # Otherwise this would read any file for an agent whose own tools may not.
            if path is not None and Path(path).resolve().suffix not in _LOG_SUFFIXES:
                raise UsageError(f"path must end in {', '.join(_LOG_SUFFIXES)}; or pass the text as log")
            stream = io.BytesIO(log.encode("utf-8", "replace"))
            analysis = triage_file(path, top) if path else triage_stream(stream, top)
            return to_markdown(analysis, project_at(top))

    return server


async def _wait(location: ReportLocation, settings: ReporterSettings, timeout: float) -> ReportLocation:
    """Wait in short slices, so that a cancelled call or a closed connection leaves no thread still waiting."""
    deadline = time.monotonic() + settings.timeout(max(timeout, 0))
    while True:
        left = deadline - time.monotonic()
        slice_ = functools.partial(wait_for, location, min(left, _SLICE_SECONDS), settings.poll_interval())
        location = await anyio.to_thread.run_sync(slice_, abandon_on_cancel=True)
        if location.report.status.finished or left <= _SLICE_SECONDS:
            return location


@contextlib.contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except WithheldError as withheld:
        raise ToolError(f"nothing was filed: {withheld}") from None
    except (ResolverdError, OSError) as error:
        raise ToolError("\n".join([explain(error, "resolverd"), *getattr(error, "details", ())])) from None
