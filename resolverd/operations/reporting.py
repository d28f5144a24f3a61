"""Finds and presents a filed report, for the reporter's commands and the MCP server."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from resolverd.config.repos import Setup
from resolverd.errors import UsageError
from resolverd.operations.find import AmbiguousError, find_report
from resolverd.redact import redact
from resolverd.reporter.lookup import find_nearby
from resolverd.reporter.settings import ReporterSettings, settings_for
from resolverd.reporter.siblings import siblings_of, source_of
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.report import Report
from resolverd.util.worktrees import main_checkout


def locate(
    wanted: str, cwd: Path, setup: Callable[[], Setup], *, nearby: bool = True
) -> tuple[ReportLocation, ReporterSettings]:
    """Finds a report in the repos that other commands look in, or in a sibling where a reporter may have filed it."""
    source = source_of(cwd)
    at = find_nearby(wanted, source) if nearby else None
    if at is None:
        usual = setup()
        try:
            found = find_report(usual, wanted)
        except UsageError as error:
            siblings = list(map(str, siblings_of(source).values()))
            if isinstance(error, AmbiguousError) or not nearby or not siblings:
                raise
            found = find_report(Setup(usual.config, siblings, lenient=True), wanted)
        at = found.location
    with contextlib.suppress(UsageError):
        return at, settings_for(source, at.repo)
    return at, ReporterSettings()


def as_data(at: ReportLocation) -> dict[str, Any]:
    report, file = at.report, at.folder / at.path
    return {
        "key": at.key,
        "error_id": report.error_id,
        "category": report.category,
        "severity": report.severity,
        "target": at.repo.name,
        "repo": str(at.repo),
        "worktree_of": str(main) if (main := main_checkout(at.repo)) else None,
        "file": str(file),
        "markdown_file": str(file.with_suffix(".md")),
        "affected_files": report.affected_files,
        "resolution_status": report.status.value,
        "resolution_notes": redact(report.notes),
        "reason": report.reason or None,
    }


def outcome_text(report: Report) -> str:
    status = report.status.replace("_", " ").capitalize()
    return redact(f"{status}{f' ({report.reason})' if report.reason else ''}. {report.notes}".strip())
