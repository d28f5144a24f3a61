"""Keeps a report's Markdown copy beside it and up to date."""

import contextlib

from resolverd.reports import markdown
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.files import Access, ChangedError, File, Folder, TooLargeError
from resolverd.reports.folder.read import FiledReport, name_of, read_if_report
from resolverd.reports.report import Report
from resolverd.util.text import decode

MAX_BYTES = 16 << 20


def markdown_copy_path(report_path: str) -> str:
    return f"{report_path[:-5]}.md"


def read_markdown_copy(folder: Folder, report_path: str) -> File | None:
    """Returns None also while the copy is still being written. It then joins its report later."""
    try:
        return folder.read(markdown_copy_path(report_path), MAX_BYTES, only_if_closed=True)
    except TooLargeError:
        return None


def refresh_markdown_copy(folder: Folder, filed: FiledReport) -> None:
    """Updates the copy in place. A missing one is not created, since the reporter may be about to write it."""
    copy = read_markdown_copy(folder, filed.path)
    if copy and copy.data and (page := markdown.render(decode(copy.data), filed.report).encode()) != copy.data:
        with contextlib.suppress(ChangedError):
            folder.replace(copy, page)


def write_markdown_copy(folder: Folder, report_path: str, report: Report, text: str, access: Access) -> None:
    existing = read_markdown_copy(folder, report_path)
    if existing:
        text = markdown.merge(decode(existing.data), text) if text else decode(existing.data)
    page = markdown.render(text, report).encode()
    if existing and page != existing.data:
        folder.replace(existing, page)
    elif folder.status(markdown_copy_path(report_path)) is None:
        folder.create(markdown_copy_path(report_path), page, access)


def remove_with_markdown_copy(folder: Folder, filed: FiledReport, copy: File | None) -> bool:
    """Returns False, and removes neither, if the report was retried or overwritten since it was read."""
    try:
        folder.remove(filed.file)
    except ChangedError:
        return False
    if copy:
        with contextlib.suppress(ChangedError):
            folder.remove(copy)
    return True


def archive_late_markdown_copy(folder: Folder, path: str) -> bool:
    """Moves a copy that was written after its report was archived. Returns False if it cannot be moved yet."""
    report_path = f"{path[:-3]}.json"
    archived = None if folder.status(report_path) else read_if_report(folder, f"{RESOLVED}/{name_of(report_path)}")
    found = folder.status(path)
    if archived is None or found is None or found.st_size > MAX_BYTES:
        return True
    copy = read_markdown_copy(folder, report_path)
    if copy is None:
        return False
    try:
        write_markdown_copy(folder, archived.path, archived.report, decode(copy.data), copy.access)
        folder.remove(copy)
    except ChangedError:
        return False
    return True
