"""Moves reports into resolved/ and back. A report is on disk at every moment, and none is overwritten."""

import contextlib
import itertools
import time
from collections.abc import Callable, Mapping
from typing import Any

from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Access, ChangedError, Folder
from resolverd.reports.folder.markdown_copy import (
    markdown_copy_path,
    read_markdown_copy,
    remove_with_markdown_copy,
    write_markdown_copy,
)
from resolverd.reports.folder.read import FiledReport, read_if_report
from resolverd.reports.report import Report, Status, dump_report, make_report
from resolverd.util.text import decode
from resolverd.util.times import DAY, format_time, parse_time

# A key of the `resolver` block.
ARCHIVED_AT = "archived_at"


def find_archived_copy(folder: Folder, report: Report) -> FiledReport | None:
    """Returns the finished copy of this report in the archive, under its own name or its free one."""
    for name in (report.name, report.free_name):
        filed = read_if_report(folder, f"{RESOLVED}/{name}")
        if filed and filed.report.digest == report.digest and filed.report.status.finished:
            return filed
    return None


def archive(
    folder: Folder, filed: FiledReport, fields: Mapping[str, Any], on_stored: Callable[[], None] = lambda: None
) -> None:
    """Moves the report to the archive. `on_stored` is called once the outcome is safe from a crash."""
    report, copy = make_report(fields, filed.report.name), read_markdown_copy(folder, filed.path)
    path = _store(folder, report, filed.file.access)
    on_stored()
    write_markdown_copy(folder, path, report, decode(copy.data) if copy else "", (copy or filed.file).access)
    folder.sync(RESOLVED)
    remove_with_markdown_copy(folder, filed, copy)


def archive_displaced(folder: Folder, report: Report, markdown_text: str, access: Access) -> None:
    """Archives a report whose file a newer report has overwritten. The newer one keeps the name."""
    renamed = make_report(report.fields, report.free_name)
    write_markdown_copy(folder, _store(folder, renamed, access), renamed, markdown_text, access)
    folder.sync(RESOLVED)


def complete_move(folder: Folder, filed: FiledReport) -> None:
    """Finishes archiving a report that is resolved but was not moved, or that has a finished copy in the archive."""
    archived = find_archived_copy(folder, filed.report)
    if archived is None:
        archive(folder, filed, _as_found(filed))
        return
    if _is_filed_again(filed, archived):
        _move_aside(folder, archived.path, None)
        return
    overrules = filed.report.status is Status.RESOLVED and archived.report.status is Status.FAILED
    first, second = (filed.report, archived.report) if overrules else (archived.report, filed.report)
    fields = {**second.fields, **first.fields}
    if second.status.finished and second.notes not in first.notes:
        fields["resolution_notes"] = f"{first.notes}\n\n{second.notes}".strip()
    if fields != archived.report.fields:
        folder.replace(archived.file, dump_report(fields))
    _finish_move(folder, filed, archived.path, fields)


def unarchive(folder: Folder, filed: FiledReport, fields: Mapping[str, Any]) -> None:
    """Rewrites an archived report, and then renames it into pending/.

    A copy in each place, as a kill could leave, would be taken for a move to the archive and be resolved again.
    """
    name = filed.report.free_name if folder.status(f"{PENDING}/{filed.report.name}") else filed.report.name
    path, copy = f"{PENDING}/{name}", read_markdown_copy(folder, filed.path)
    folder.replace(filed.file, dump_report(fields))
    folder.move(filed.path, path)
    if copy:
        write_markdown_copy(folder, path, make_report(fields, name), decode(copy.data), copy.access)
    folder.sync(PENDING)
    if copy:
        with contextlib.suppress(ChangedError):
            folder.remove(copy)


def _as_found(filed: FiledReport) -> dict[str, Any]:
    """Returns the fields to archive. If the file was saved long after its `resolved_at`, they say when for pruning."""
    report, saved_at = filed.report, filed.file.status.st_mtime
    fields = {**report.fields, "resolution_status": report.status.value}
    is_outdated = saved_at - (parse_time(fields.get("resolved_at")) or saved_at) > DAY
    if is_outdated and isinstance(fields.get("resolver") or {}, dict):
        fields["resolver"] = {**report.resolver, ARCHIVED_AT: format_time(time.time())}
    return fields


def _finish_move(folder: Folder, old: FiledReport, new_path: str, fields: Mapping[str, Any]) -> None:
    """Moves the Markdown copy to the report at `new_path`, and removes the old files once the new are on disk."""
    subfolder, _, name = new_path.partition("/")
    if copy := read_markdown_copy(folder, old.path):
        write_markdown_copy(folder, new_path, make_report(fields, name), decode(copy.data), copy.access)
    folder.sync(subfolder)
    remove_with_markdown_copy(folder, old, copy)


def _is_filed_again(filed: FiledReport, archived: FiledReport) -> bool:
    """Whether this is a new report of an archived error. With no id and no time, the two have the same digest."""
    fields = filed.report.fields
    bare = not any(fields.get(key) for key in ("error_id", "timestamp", "resolver"))
    return bare and filed.report.status is Status.PENDING and filed.file.status.st_mtime > archived.file.status.st_mtime


def _store(folder: Folder, report: Report, access: Access) -> str:
    path, data = f"{RESOLVED}/{report.name}", dump_report(report.fields)
    occupant = read_if_report(folder, path)
    if occupant and occupant.report.digest == report.digest:
        if occupant.report.status.finished:
            raise ChangedError(path)
        folder.replace(occupant.file, data)
    else:
        if folder.status(path):
            _move_aside(folder, path, occupant)
        folder.create(path, data, access)
    return path


def _move_aside(folder: Folder, path: str, occupant: FiledReport | None) -> None:
    """Renames an archived report to free its name, under which the newer report's reporter will look."""
    names = itertools.chain(
        [f"{RESOLVED}/{occupant.report.free_name}"] if occupant else [],
        (f"{path[:-5]}~{number}.json" for number in itertools.count(2)),
    )
    free = next(name for name in names if not folder.status(name) and not folder.status(markdown_copy_path(name)))
    folder.move(path, free)
    with contextlib.suppress(ChangedError):
        folder.move(markdown_copy_path(path), markdown_copy_path(free))
