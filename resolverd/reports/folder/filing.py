"""Writes a new report into the folder and adds it to the index."""

import os
import time
from pathlib import Path

from resolverd.errors import ResolverdError, UnreadableError, UsageError
from resolverd.reports.folder import index
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import ChangedError, Folder, open_folder
from resolverd.reports.folder.markdown_copy import markdown_copy_path
from resolverd.reports.folder.read import FiledReport
from resolverd.reports.report import Report, dump_report
from resolverd.util import jsonfile
from resolverd.util.spelling import real_path

_LOCK_TIMEOUT = 5
# A reporter that takes no lock may be halfway through writing the index.
_TRIES, _PAUSE = 10, 0.02


def require_writable_folder(path: Path, repo: Path) -> None:
    """Raises UsageError unless a report could be filed there. It writes nothing."""
    if not real_path(path / PENDING).is_relative_to(repo):
        raise UsageError(f"{path}: leads outside the repo; make it a real folder inside it")
    for place in (path, path / PENDING):
        nearest = next(each for each in (place, *place.parents) if os.path.lexists(each))
        if not os.path.isdir(nearest):
            raise UsageError(f"{nearest}: not a folder; move it out of the way")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"{nearest}: not writable; give this user access to it")


def file_report(path: Path, repo: Path, report: Report, page: str) -> str | None:
    """Files the report. Returns why it could not be added to the index, if so: the daemon finds it anyway."""
    path.mkdir(parents=True, exist_ok=True)
    folder, place = open_folder(path, repo), f"{PENDING}/{report.name}"
    if folder is None:
        raise ResolverdError(f"{path}: was removed while the report was being filed; try again")
    with folder:
        # The Markdown copy goes first, so that whoever takes the report at once finds both.
        markdown = folder.create(markdown_copy_path(place), page.encode("utf-8", "replace"))
        try:
            filed = FiledReport(report, folder.create(place, dump_report(report.fields)))
        except OSError:
            folder.unlink(markdown.path)
            raise
        folder.sync(PENDING)
        try:
            _add_to_index(folder, filed)
        except index.BusyError:
            return f"{folder.where(index.INDEX_FILE)} stayed busy"
        except (ResolverdError, OSError) as error:
            return str(error)
    return None


def _add_to_index(folder: Folder, filed: FiledReport) -> None:
    entry = index.entry_for(folder, filed)
    for left in reversed(range(_TRIES)):
        try:
            with index.locked(folder, _LOCK_TIMEOUT):
                _append(folder, filed, entry)
            return
        except ChangedError:
            pass
        except UnreadableError:
            if not left:
                raise
        time.sleep(_PAUSE)
    raise index.BusyError


def _append(folder: Folder, filed: FiledReport, entry: index.IndexEntry) -> None:
    old = index.read_index(folder)
    entries = index.parse_index(folder, old)
    # A daemon may have listed it, or even archived it, already.
    if folder.status(filed.path) and not (old and filed.report.name.encode() in old.data):
        data = jsonfile.dump([*entries, entry])
        folder.replace(old, data) if old else folder.create(index.INDEX_FILE, data)
    elif old is None:
        folder.create(index.INDEX_FILE, jsonfile.dump([]))
