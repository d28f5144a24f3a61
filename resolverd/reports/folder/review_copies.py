"""Keeps a copy in .git of each report that awaits review, since that may take days and `git clean` takes reports."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.reports.folder.directories import LOCKS, locks_path
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import FiledReport, is_open_path, name_of
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Report, dump_report, parse_report
from resolverd.util.stored import read_record, write_record
from resolverd.util.text import decode

_NAME = re.compile(r"review-[0-9a-f]{16}\.json")


@dataclass(frozen=True)
class _Stored:
    path: str
    report: str


@dataclass(frozen=True, slots=True)
class ReviewCopy:
    file: Path
    # Of the report, in the report folder.
    path: str
    report: Report


def update_copy(folder: Folder, path: str, report: Report) -> None:
    """Writes the copy, or removes it once the review is over. The report's outcome matters more than an error here."""
    file = _file(folder, report)
    with contextlib.suppress(OSError):
        if report.reason == Reason.AWAITING_REVIEW:
            write_record(file, vars(_Stored(path, decode(dump_report(report.fields)))))
        else:
            file.unlink(missing_ok=True)


def ensure_copy(folder: Folder, filed: FiledReport) -> None:
    """Writes the copy for a report that has awaited review since a release that kept none."""
    if filed.report.reason == Reason.AWAITING_REVIEW and not _file(folder, filed.report).exists():
        update_copy(folder, filed.path, filed.report)


def read_copies(repo: Path) -> Iterator[ReviewCopy]:
    for file in _files(repo):
        with contextlib.suppress(ResolverdError, OSError):
            if (stored := read_record(file, _Stored)) and is_open_path(stored.path):
                yield ReviewCopy(file, stored.path, parse_report(stored.report.encode(), name_of(stored.path), file))


def _files(repo: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        if locks := locks_path(repo):
            return [Path(locks, name) for name in os.listdir(locks) if _NAME.fullmatch(name)]
    return []


def _file(folder: Folder, report: Report) -> Path:
    return Path(folder.where(f"{LOCKS}/review-{report.digest}.json"))
