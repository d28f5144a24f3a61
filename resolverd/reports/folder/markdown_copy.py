"""Keeps a report's Markdown twin beside it and in step with it."""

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
    """None while its writer is still at it; it joins its report afterwards."""
    try:
        return folder.read(markdown_copy_path(report_path), MAX_BYTES, only_if_closed=True)
    except TooLargeError:
        return None


def refresh_markdown_copy(folder: Folder, filed: FiledReport) -> None:
    """For a report that stays where it is. A missing twin is not made: its reporter may be about to write it."""
    twin = read_markdown_copy(folder, filed.path)
    if twin and twin.data and (page := markdown.render(decode(twin.data), filed.report).encode()) != twin.data:
        with contextlib.suppress(ChangedError):
            folder.replace(twin, page)


def write_markdown_copy(folder: Folder, report_path: str, report: Report, text: str, access: Access) -> None:
    there = read_markdown_copy(folder, report_path)
    if there:
        text = markdown.joined(decode(there.data), text) if text else decode(there.data)
    page = markdown.render(text, report).encode()
    if there and page != there.data:
        folder.replace(there, page)
    elif folder.status(markdown_copy_path(report_path)) is None:
        folder.create(markdown_copy_path(report_path), page, access)


def archive_late_markdown_copy(folder: Folder, path: str) -> bool:
    """Move a twin that was written after its report was archived. False if it is not ready to be moved yet."""
    report_path = f"{path[:-3]}.json"
    archived = None if folder.status(report_path) else read_if_report(folder, f"{RESOLVED}/{name_of(report_path)}")
    found = folder.status(path)
    if archived is None or found is None or found.st_size > MAX_BYTES:
        return True
    twin = read_markdown_copy(folder, report_path)
    if twin is None:
        return False
    try:
        write_markdown_copy(folder, archived.path, archived.report, decode(twin.data), twin.access)
        folder.remove(twin)
    except ChangedError:
        return False
    return True
