"""Moves reports into resolved/ and back. The new copy is on disk before the old one goes, and none is overwritten."""

import contextlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Access, ChangedError, File, Folder
from resolverd.reports.folder.markdown_copy import markdown_copy_path, read_markdown_copy, write_markdown_copy
from resolverd.reports.folder.read import FiledReport, read_if_report
from resolverd.reports.report import Report, Status, dump_report, make_report
from resolverd.util.text import decode


def find_archived_copy(folder: Folder, report: Report) -> FiledReport | None:
    """The finished copy of this report in the archive, under its own name or its free one."""
    for name in (report.name, report.free_name):
        filed = read_if_report(folder, f"{RESOLVED}/{name}")
        if filed and filed.report.digest == report.digest and filed.report.status.finished:
            return filed
    return None


def archive(
    folder: Folder, filed: FiledReport, fields: Mapping[str, Any], on_stored: Callable[[], None] = lambda: None
) -> None:
    """`on_stored` is called once the finish stands. What is left by then, any successor could complete."""
    report, twin = make_report(fields, filed.report.name), read_markdown_copy(folder, filed.path)
    path = _store(folder, report, filed.file.access)
    on_stored()
    write_markdown_copy(folder, path, report, decode(twin.data) if twin else "", (twin or filed.file).access)
    folder.sync(RESOLVED)
    _remove_with_twin(folder, filed, twin)


def archive_displaced(folder: Folder, report: Report, twin_text: str, access: Access) -> None:
    """For a report whose file a newer one has overwritten. The newer keeps the name."""
    renamed = make_report(report.fields, report.free_name)
    write_markdown_copy(folder, _store(folder, renamed, access), renamed, twin_text, access)
    folder.sync(RESOLVED)


def complete_move(folder: Folder, filed: FiledReport) -> None:
    """For a report that is resolved but was not moved, or whose finished self is in the archive already."""
    done = find_archived_copy(folder, filed.report)
    if done is None:
        archive(folder, filed, {**filed.report.fields, "resolution_status": filed.report.status.value})
        return
    if _is_filed_again(filed, done):
        _move_aside(folder, done.path, None)
        return
    overrules = filed.report.status is Status.RESOLVED and done.report.status is Status.FAILED
    first, second = (filed.report, done.report) if overrules else (done.report, filed.report)
    fields = {**second.fields, **first.fields}
    if second.status.finished and second.notes not in first.notes:
        fields["resolution_notes"] = f"{first.notes}\n\n{second.notes}".strip()
    if fields != done.report.fields:
        folder.replace(done.file, dump_report(fields))
    twin = read_markdown_copy(folder, filed.path)
    if twin:
        write_markdown_copy(folder, done.path, make_report(fields, done.report.name), decode(twin.data), twin.access)
    folder.sync(RESOLVED)
    _remove_with_twin(folder, filed, twin)


def unarchive(folder: Folder, filed: FiledReport, fields: Mapping[str, Any]) -> None:
    name = filed.report.free_name if folder.status(f"{PENDING}/{filed.report.name}") else filed.report.name
    twin = read_markdown_copy(folder, filed.path)
    folder.create(f"{PENDING}/{name}", dump_report(fields), filed.file.access)
    if twin:
        write_markdown_copy(folder, f"{PENDING}/{name}", make_report(fields, name), decode(twin.data), twin.access)
    folder.sync(PENDING)
    _remove_with_twin(folder, filed, twin)


def _is_filed_again(filed: FiledReport, done: FiledReport) -> bool:
    """With no id and no time, a fault that comes back has the very digest of its first report."""
    fields = filed.report.fields
    bare = not any(fields.get(key) for key in ("error_id", "timestamp", "resolver"))
    return bare and filed.report.status is Status.PENDING and filed.file.status.st_mtime > done.file.status.st_mtime


def _store(folder: Folder, report: Report, access: Access) -> str:
    path, data = f"{RESOLVED}/{report.name}", dump_report(report.fields)
    holder = read_if_report(folder, path)
    if holder and holder.report.digest == report.digest:
        if holder.report.status.finished:
            raise ChangedError(path)
        folder.replace(holder.file, data)
    else:
        if folder.status(path):
            _move_aside(folder, path, holder)
        folder.create(path, data, access)
    return path


def _move_aside(folder: Folder, path: str, holder: FiledReport | None) -> None:
    """Waiters look for the newer report by this name, so the older gives it up."""
    names = itertools.chain(
        [f"{RESOLVED}/{holder.report.free_name}"] if holder else [],
        (f"{path[:-5]}~{number}.json" for number in itertools.count(2)),
    )
    free = next(name for name in names if not folder.status(name) and not folder.status(markdown_copy_path(name)))
    folder.move(path, free)
    with contextlib.suppress(ChangedError):
        folder.move(markdown_copy_path(path), markdown_copy_path(free))


def _remove_with_twin(folder: Folder, filed: FiledReport, twin: File | None) -> None:
    # A file that has changed is a newer report's by now, and so is the twin beside it.
    with contextlib.suppress(ChangedError):
        folder.remove(filed.file)
        if twin:
            folder.remove(twin)
