"""pending.json, the index of open reports. It is repaired to agree with the report files."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from resolverd.errors import RefusedError, ResolverdError, UnreadableError
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.files import ChangedError, File, Folder
from resolverd.reports.folder.git_exclude import exclude_from_git
from resolverd.reports.folder.read import FiledReport, name_of, open_paths
from resolverd.util import jsonfile, locks
from resolverd.util.times import format_time, parse_time

INDEX_FILE, INDEX_LOCK = "pending.json", "pending.json.lock"
MAX_BYTES = 64 << 20
# A reporter may add an entry a moment before it writes the report.
GRACE_SECONDS = 60
IndexEntry = dict[str, Any]


class BusyError(Exception):
    """Somebody holds the index's lock, or has just written the index."""


@dataclass(frozen=True, slots=True)
class Repair:
    entries: list[Any]
    # When an entry that has no report runs out of grace.
    look_again_at: float | None


def entry_for(folder: Folder, filed: FiledReport) -> IndexEntry:
    report = filed.report
    return {
        "error_id": report.fields.get("error_id") or report.error_id,
        "timestamp": report.fields.get("timestamp") or format_time(filed.filed_at),
        "category": report.category,
        "severity": report.severity,
        "file_path": folder.where(filed.path),
    }


def read_index(folder: Folder) -> File | None:
    file = folder.read(INDEX_FILE, MAX_BYTES)
    if file is None and folder.status(INDEX_FILE) and folder.read(INDEX_FILE, MAX_BYTES) is None:
        raise RefusedError(f"{folder.where(INDEX_FILE)}: not a regular file; remove it, and it will be rebuilt")
    return file


def parse_index(folder: Folder, file: File | None) -> list[Any]:
    entries = jsonfile.load(file.data, folder.where(INDEX_FILE)) if file else []
    if not isinstance(entries, list):
        raise UnreadableError(f"{folder.where(INDEX_FILE)}: not a JSON list")
    return entries


def repair_index(
    folder: Folder, file: File | None, entries: list[Any], known: Mapping[str, IndexEntry], now: float
) -> float | None:
    """Makes the index agree with the folder, in one rewrite for any number of reports. Returns when to look again."""
    if not entries and not known:
        return None
    repair = plan_repair(
        entries,
        present={name_of(path) for path in open_paths(folder)},
        known=known,
        is_archived=lambda name: _is_archived(folder, name),
        written_at=file.status.st_mtime if file else now,
        now=now,
    )
    if repair.entries != entries:
        _rewrite(folder, file, repair.entries)
    return repair.look_again_at


def drop_entries(folder: Folder, names: Collection[str]) -> None:
    """Removes the entries of pruned reports. If the index is busy or unreadable, its next repair does so."""
    with contextlib.suppress(BusyError, ResolverdError):
        file = read_index(folder)
        entries = parse_index(folder, file)
        if (kept := [entry for entry in entries if _file_name(entry) not in names]) != entries:
            _rewrite(folder, file, kept)


def rebuild_index(folder: Folder, file: File, known: Mapping[str, IndexEntry]) -> str | None:
    """Replaces an index that stays unreadable. Returns where the old one was copied, unless it was empty."""
    copy = f"{INDEX_FILE}.unreadable-{hashlib.sha256(file.data).hexdigest()[:8]}" if file.data.strip() else None
    if copy:
        exclude_from_git(folder.path)
        with contextlib.suppress(ChangedError):
            folder.create(copy, file.data, file.access)
    _rewrite(folder, file, list(known.values()))
    return copy and folder.where(copy)


def plan_repair(
    entries: list[Any],
    *,
    present: Collection[str],
    known: Mapping[str, IndexEntry],
    is_archived: Callable[[str], bool],
    written_at: float,
    now: float,
) -> Repair:
    """Returns the repaired entries. `present` names every open report; `known` has an entry for each readable one."""
    by_id = {str(entry["error_id"]): name for name, entry in known.items()}
    kept: list[Any] = []
    listed: set[str] = set()
    deadlines: list[float] = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        error_id = fields.get("error_id")
        name = _file_name(entry) or by_id.get(str(error_id), "")
        if name in present:
            overwritten = name in known and error_id is not None and str(error_id) != str(known[name]["error_id"])
            if name not in listed and not overwritten:
                listed.add(name)
                kept.append(entry)
        elif not is_archived(name):
            deadline = min(parse_time(fields.get("timestamp")) or written_at, written_at) + GRACE_SECONDS
            if deadline > now:
                deadlines.append(deadline)
                kept.append(entry)
    kept += [entry for name, entry in known.items() if name in present and name not in listed]
    return Repair(kept, min(deadlines, default=None))


@contextlib.contextmanager
def locked(folder: Folder, timeout: float) -> Iterator[None]:
    exclude_from_git(folder.path)
    descriptor = folder.open(INDEX_LOCK, os.O_RDWR | os.O_CREAT)
    try:
        if not locks.acquire(descriptor, timeout):
            raise BusyError
        yield
    finally:
        os.close(descriptor)


def _rewrite(folder: Folder, old: File | None, entries: list[Any]) -> None:
    data = jsonfile.dump(entries)
    with locked(folder, timeout=0.02):
        try:
            if old:
                folder.replace(old, data)
            else:
                folder.create(INDEX_FILE, data)
        except ChangedError:
            raise BusyError from None


def _file_name(entry: object) -> str:
    """Returns the last part of an entry's path. The rest is often from another machine, and is never followed."""
    path = entry.get("file_path") or entry.get("report_path") if isinstance(entry, dict) else entry
    return path.replace("\\", "/").rpartition("/")[2].strip() if isinstance(path, str) else ""


def _is_archived(folder: Folder, name: str) -> bool:
    try:
        return name.lower().endswith(".json") and folder.status(f"{RESOLVED}/{name}") is not None
    except (OSError, ValueError):  # Not a name that a file can have.
        return False
