"""A write takes the old file out, looks at it, and puts it back if it is a newer report. A kill can come between."""

import contextlib
import os

from resolverd.errors import ResolverdError
from resolverd.inbox.archive import archived_self
from resolverd.inbox.folder import ChangedError, Folder
from resolverd.inbox.journal import Record, journal_path
from resolverd.inbox.reports import name_of, read_if_report
from resolverd.report import MAX_REWRITTEN_BYTES, Report, parse_report


def rescue_newer(folder: Folder, record: Record) -> None:
    """For a claim whose owner was killed."""
    for staged in folder.staged_for(record.path):
        with contextlib.suppress(ResolverdError, ChangedError):
            if file := folder.read(staged, MAX_REWRITTEN_BYTES):
                report = parse_report(file.data, name_of(record.path), folder.where(staged))
                # With a claim, ours included, it is safe in that claim's journal.
                if not folder.status(journal_path(report.digest)) and not archived_self(folder, report):
                    _put_back(folder, staged, report, record)


def _put_back(folder: Folder, staged: str, report: Report, record: Record) -> None:
    there = read_if_report(folder, record.path)
    if there and there.report.digest == record.report.digest:
        folder.swap_in(staged, there.file)
    elif not folder.status(record.path):
        folder.move(staged, record.path)
    elif not there or there.report.digest != report.digest:
        folder.move(staged, os.path.join(os.path.dirname(record.path), report.free_name))
