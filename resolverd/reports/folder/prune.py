"""Removes finished reports that are past retention."""

import contextlib
import os
import shutil

from resolverd.reports.folder.archive import ARCHIVED_AT
from resolverd.reports.folder.directories import PENDING, RESOLVED, WORK
from resolverd.reports.folder.files import Folder, is_staged_name
from resolverd.reports.folder.index import INDEX_FILE, INDEX_LOCK
from resolverd.reports.folder.markdown_copy import read_markdown_copy, remove_with_markdown_copy
from resolverd.reports.folder.read import FiledReport
from resolverd.reports.outcome import Reason, notes_are_ours
from resolverd.reports.report import Report, Status
from resolverd.util.files import is_abandoned
from resolverd.util.times import DAY, parse_time

_FINISH_KEYS = {Status.RESOLVED: "resolved_at", Status.FAILED: "failed_at"}


def is_expired(filed: FiledReport, retention_days: float, now: float) -> bool:
    """Whether the report is finished, and every sign of when that happened is older than the retention."""
    report = filed.report
    if not retention_days or not report.status.finished:
        return False
    if report.status is Status.FAILED and report.reason == Reason.AWAITING_REVIEW:
        return False
    return now - _last_change(filed) > retention_days * DAY


def unreadable_time(report: Report) -> str | None:
    """Returns the key of a finishing time that cannot be read, for which an expired report is kept."""
    return next((key for key in _FINISH_KEYS.values() if _is_unreadable(report.fields.get(key))), None)


def _last_change(filed: FiledReport) -> float:
    report, file = filed.report, filed.file.status
    stated = [parse_time(report.fields.get(key)) for key in _FINISH_KEYS.values()]
    finished_at = parse_time(report.fields.get(_FINISH_KEYS[report.status]))
    times = [report.timestamp, *stated, parse_time(report.resolver.get(ARCHIVED_AT))]
    # Whoever sets a status by hand, or rewrites our notes, seldom sets a time too.
    is_edited = "notes_digest" in report.resolver and not notes_are_ours(report)
    if is_edited or not finished_at or finished_at < max(filter(None, stated)):
        times.append(file.st_mtime)
    # Moving a file, as a failed report is moved to resolved/ by hand, changes only its ctime.
    if (filed.archived and report.status is Status.FAILED) or _is_unreadable(report.fields.get("timestamp")):
        times.append(file.st_ctime)
    return max(filter(None, times), default=file.st_ctime)


def _is_unreadable(value: object) -> bool:
    return value not in (None, "") and parse_time(value) is None


def remove_report(folder: Folder, filed: FiledReport) -> bool:
    return remove_with_markdown_copy(folder, filed, read_markdown_copy(folder, filed.path))


def remove_staged_leftovers(folder: Folder) -> None:
    """Removes the staged files that killed writers left."""
    for name in folder.names(WORK):
        status = folder.status(f"{WORK}/{name}") if is_staged_name(name) else None
        if status and is_abandoned(status):
            folder.unlink(f"{WORK}/{name}")


def remove_own_files(folder: Folder) -> None:
    """Empties a folder that was made only for a smoke test. If it has any report, raises OSError and keeps it."""
    for place in (PENDING, RESOLVED):
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(folder.where(place))
    shutil.rmtree(folder.where(WORK), ignore_errors=True)
    for name in (INDEX_FILE, INDEX_LOCK):
        folder.unlink(name)
