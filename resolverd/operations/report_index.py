"""A line for every report in every repo, kept between looks so that only what has changed is read again."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, explain
from resolverd.operations.find import FoundReport
from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, archived_paths, open_paths, read_if_report, read_report
from resolverd.reports.report import Status, report_key
from resolverd.util.files import Stamp, is_recent, stamp, stamp_of
from resolverd.util.times import parse_time

# With this many open reports, a look at each file is too slow for every request.
_CROWD = 1000
_SWEEP_SECONDS = 5


@dataclass(frozen=True, slots=True)
class ReportRow:
    key: str
    repo: Path
    path: str
    error_id: str
    status: Status
    reason: str
    severity: str
    # The start of it, not yet scrubbed.
    message: str
    playbook: str
    proof: str
    filed_at: float
    # When it ended, or else when its file was last written.
    changed_at: float


@dataclass
class _Known:
    lines: dict[str, tuple[Stamp | None, ReportRow | None]] = field(default_factory=dict)
    archived: list[ReportRow] = field(default_factory=list)
    archive_stamp: Stamp | None = None
    # Those in pending/ that had ended when every file was last looked at.
    ended: dict[str, ReportRow] = field(default_factory=dict)
    pending_stamp: Stamp | None = None
    swept_at: float = 0


class ReportIndex:
    def __init__(self) -> None:
        self._known: dict[Path, _Known] = {}
        self._lock = threading.Lock()

    def rows(self, repos: Iterable[Repo], problems: list[str]) -> list[ReportRow]:
        found: dict[str, ReportRow] = {}
        with self._lock:
            for repo in repos:
                try:
                    if folder := open_folder(repo.report_folder, repo.path):
                        with folder:
                            # Of a report in both folders, the archived copy, which comes last, is the later word.
                            found |= {line.key: line for line in self._refresh(repo, folder, problems)}
                except (ResolverdError, OSError) as error:
                    problems.append(explain(error, repo.path))
        return list(found.values())

    def _refresh(self, repo: Repo, folder: Folder, problems: list[str]) -> list[ReportRow]:
        known = self._known.setdefault(repo.report_folder, _Known())
        paths, lines = _open_lines(repo, folder, known, problems)
        # Nobody edits an archived report in place, so the folder's own time tells.
        now = stamp_of(repo.report_folder / RESOLVED)
        if now is None or now != known.archive_stamp:
            archive = list(archived_paths(folder))
            known.archived = list(filter(None, (_line(repo, folder, path, known, []) for path in archive)))
            known.archive_stamp = None if now is None or is_recent(now) else now
            known.lines = {path: known.lines[path] for path in (*paths, *archive) if path in known.lines}
        return [*lines, *known.archived]


def read_row(repo: Repo, line: ReportRow) -> FoundReport | None:
    """None if it has moved since the line was made."""
    with open_folder(repo.report_folder, repo.path) or contextlib.nullcontext() as folder:
        filed = read_if_report(folder, line.path) if folder else None
    found = FoundReport(repo, filed) if filed else None
    return found if found and found.key == line.key else None


def _open_lines(repo: Repo, folder: Folder, known: _Known, problems: list[str]) -> tuple[list[str], list[ReportRow]]:
    """Our own writes change the folder's time. In a crowd, only a failure edited in place waits for the next sweep."""
    now, paths = stamp_of(repo.report_folder / PENDING), open_paths(folder)
    is_due = now is None or now != known.pending_stamp or time.monotonic() - known.swept_at > _SWEEP_SECONDS
    ended = {} if is_due or len(paths) < _CROWD else known.ended
    lines = list(filter(None, (ended.get(path) or _line(repo, folder, path, known, problems) for path in paths)))
    if not ended:
        known.ended = {
            line.path: line for line in lines if line.status.finished and line.path.startswith(f"{PENDING}/")
        }
        known.pending_stamp, known.swept_at = None if now is None or is_recent(now) else now, time.monotonic()
    return paths, lines


def _line(repo: Repo, folder: Folder, path: str, known: _Known, problems: list[str]) -> ReportRow | None:
    try:
        now = stamp(os.lstat(folder.where(path)))
        before, line = known.lines.get(path, (None, None))
        if now != before:
            filed = read_report(folder, path)
            line = _summarise(repo, filed) if filed else None
            known.lines[path] = (None if is_recent(now) else now, line)
        return line
    except FileNotFoundError:
        return None
    except (ResolverdError, OSError) as error:
        problems.append(explain(error, folder.where(path)))
        return None


def _summarise(repo: Repo, filed: FiledReport) -> ReportRow:
    report = filed.report
    ended_at = parse_time(report.fields.get(f"{report.status}_at")) if report.status.finished else None
    return ReportRow(
        key=report_key(repo.path, report.digest),
        repo=repo.path,
        path=filed.path,
        error_id=report.error_id[:200],
        status=report.status,
        reason=report.reason[:40],
        severity=report.severity,
        message=report.message.lstrip()[:1000],
        playbook=str(report.resolver.get("playbook") or "")[:100],
        proof=str(report.resolver.get("proof") or "")[:40],
        filed_at=filed.filed_at,
        changed_at=ended_at or filed.file.status.st_mtime,
    )
