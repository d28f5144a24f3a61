"""Removes finished reports that are past retention."""

import contextlib
import os
import shutil
import time

from resolverd.reports.folder.directories import PENDING, RESOLVED, WORK
from resolverd.reports.folder.files import Folder, is_staged_name
from resolverd.reports.folder.index import INDEX_FILE, INDEX_LOCK
from resolverd.reports.folder.markdown_copy import read_markdown_copy, remove_with_markdown_copy
from resolverd.reports.folder.read import FiledReport
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Report, Status
from resolverd.util.times import DAY, parse_time


def is_expired(report: Report, modified_at: float, retention_days: float, now: float) -> bool:
    if not retention_days or not report.status.finished:
        return False
    if report.status is Status.FAILED and report.reason == Reason.AWAITING_REVIEW:
        return False
    times = [parse_time(report.fields.get(key)) for key in ("timestamp", "resolved_at", "failed_at")]
    return now - max(filter(None, times), default=modified_at) > retention_days * DAY


def remove_report(folder: Folder, filed: FiledReport) -> bool:
    return remove_with_markdown_copy(folder, filed, read_markdown_copy(folder, filed.path))


def remove_staged_leftovers(folder: Folder) -> None:
    """Removes the staged files that killed writers left. One that is in use is only a moment old."""
    for name in folder.names(WORK):
        status = folder.status(f"{WORK}/{name}") if is_staged_name(name) else None
        if status and time.time() - status.st_ctime > 3600:
            folder.unlink(f"{WORK}/{name}")


def remove_own_files(folder: Folder) -> None:
    """Empties a folder that was made only for a smoke test. If it has any report, raises OSError and keeps it."""
    for place in (PENDING, RESOLVED):
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(folder.where(place))
    shutil.rmtree(folder.where(WORK), ignore_errors=True)
    for name in (INDEX_FILE, INDEX_LOCK):
        folder.unlink(name)
