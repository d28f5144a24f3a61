"""Finds the open reports of a command. It is asked after every command that passes, so it must be quick."""

import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from resolverd.redact import without_homes
from resolverd.reporter.settings import settings_for
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import open_paths, read_if_report
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Report, Status

_MOST_READ = 300


def as_reproduce(argv: Sequence[str], cwd: Path, repo: Path) -> list[str]:
    """Returns the command as it is run from the repo's root, which is the form of a check that changes folder first."""
    return list(argv) if cwd == repo else ["cd", str(cwd.relative_to(repo)), "&&", *argv]


def open_reports_of(argv: Sequence[str], cwd: Path, repo: Path) -> list[ReportLocation]:
    """One that is being worked on is left out, and one whose fix awaits review: its branch may be checked out."""
    path = repo / settings_for(repo, repo).output_directory
    with open_folder(path, repo) or contextlib.nullcontext() as folder:
        newest = sorted(open_paths(folder))[-_MOST_READ:] if folder else []
        filed = [each for name in newest if folder and (each := read_if_report(folder, name))]
    return [
        ReportLocation(repo, path, each.path, each.report)
        for each in filed
        if each.report.status in (Status.PENDING, Status.FAILED)
        and each.report.reason != Reason.AWAITING_REVIEW
        and _is_of(each.report, argv, cwd, repo)
    ]


def _is_of(report: Report, argv: Sequence[str], cwd: Path, repo: Path) -> bool:
    """A command that must not run twice is filed with no `reproduce`."""
    environment = report.fields.get("environment")
    is_from_here = isinstance(environment, dict) and environment.get("cwd") == str(cwd.relative_to(repo))
    return report.reproduce == as_reproduce(argv, cwd, repo) or (
        is_from_here and report.command == without_homes(shlex.join(argv))
    )
