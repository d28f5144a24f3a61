"""A row for every report in every repo, cached so that the web page rereads only what has changed."""

import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, explain
from resolverd.operations.advice import Advice, advice_for, headline_of
from resolverd.operations.find import FoundReport, read_again
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, archived_paths, open_paths, read_report
from resolverd.reports.report import Status, report_key
from resolverd.reports.variant import Variant, variant_of
from resolverd.util.files import Stamp, is_recent, stamp, stamp_of
from resolverd.util.times import parse_time

# With this many open reports, a stat of each file is too slow for every request.
_MANY_REPORTS = 1000
_SWEEP_SECONDS = 5


@dataclass(frozen=True, slots=True)
class ReportRow:
    key: str
    repo: Path
    # Names the repo, and the worktree if it is in one.
    label: str
    path: str
    error_id: str
    status: Status
    reason: str
    severity: str
    # The start of the message, not yet redacted.
    message: str
    playbook: str
    proof: str
    filed_at: float
    # When it ended, or else when its file was last written.
    changed_at: float
    fingerprint: str
    variant: Variant
    # It has the outcome of another report.
    is_duplicate: bool
    headline: str
    advice: Advice


@dataclass
class _RepoCache:
    rows: dict[str, tuple[Stamp | None, ReportRow | None]] = field(default_factory=dict)
    archived: list[ReportRow] = field(default_factory=list)
    archive_stamp: Stamp | None = None
    # Those in pending/ that had ended when every file was last checked.
    ended: dict[str, ReportRow] = field(default_factory=dict)
    pending_stamp: Stamp | None = None
    swept_at: float = 0


class ReportIndex:
    def __init__(self) -> None:
        self._caches: dict[Path, _RepoCache] = {}
        self._lock = threading.Lock()

    def rows(self, repos: Iterable[Repo], problems: list[str]) -> list[ReportRow]:
        found: dict[str, ReportRow] = {}
        with self._lock:
            for repo in repos:
                try:
                    if folder := open_folder(repo.report_folder, repo.path):
                        with folder:
                            # Of a report in both folders, the archived copy, which comes last, is the newer.
                            found |= {row.key: row for row in self._refresh(repo, folder, problems)}
                except (ResolverdError, OSError) as error:
                    problems.append(explain(error, repo.path))
        return list(found.values())

    def _refresh(self, repo: Repo, folder: Folder, problems: list[str]) -> list[ReportRow]:
        cache = self._caches.setdefault(repo.report_folder, _RepoCache())
        paths, rows = _open_rows(repo, folder, cache, problems)
        # Nobody edits an archived report in place, so the folder's own stamp shows every change.
        now = stamp_of(repo.report_folder / RESOLVED)
        if now is None or now != cache.archive_stamp:
            archive = list(archived_paths(folder))
            cache.archived = list(filter(None, (_row(repo, folder, path, cache, []) for path in archive)))
            cache.archive_stamp = None if now is None or is_recent(now) else now
            cache.rows = {path: cache.rows[path] for path in (*paths, *archive) if path in cache.rows}
        return [*rows, *cache.archived]


def read_row(repo: Repo, row: ReportRow) -> FoundReport | None:
    """Reads the row's whole report. Returns None if it has moved since the row was made."""
    return read_again(repo, row.path, row.key)


def _open_rows(repo: Repo, folder: Folder, cache: _RepoCache, problems: list[str]) -> tuple[list[str], list[ReportRow]]:
    """The paths and rows of the open reports. Among very many, the ended ones are checked only every few seconds."""
    now, paths = stamp_of(repo.report_folder / PENDING), open_paths(folder)
    # Our own writes change the folder's stamp, so only a failed report that is edited in place waits for a sweep.
    is_due = now is None or now != cache.pending_stamp or time.monotonic() - cache.swept_at > _SWEEP_SECONDS
    ended = {} if is_due or len(paths) < _MANY_REPORTS else cache.ended
    rows = list(filter(None, (ended.get(path) or _row(repo, folder, path, cache, problems) for path in paths)))
    if not ended:
        cache.ended = {row.path: row for row in rows if row.status.finished and row.path.startswith(f"{PENDING}/")}
        cache.pending_stamp, cache.swept_at = None if now is None or is_recent(now) else now, time.monotonic()
    return paths, rows


def _row(repo: Repo, folder: Folder, path: str, cache: _RepoCache, problems: list[str]) -> ReportRow | None:
    try:
        now = stamp(os.lstat(folder.where(path)))
        before, row = cache.rows.get(path, (None, None))
        if now != before:
            filed = read_report(folder, path)
            row = _make_row(repo, filed) if filed else None
            cache.rows[path] = (None if is_recent(now) else now, row)
        return row
    except FileNotFoundError:
        return None
    except (ResolverdError, OSError) as error:
        problems.append(explain(error, folder.where(path)))
        return None


def _make_row(repo: Repo, filed: FiledReport) -> ReportRow:
    report = filed.report
    ended_at = parse_time(report.fields.get(f"{report.status}_at")) if report.status.finished else None
    return ReportRow(
        key=report_key(repo.path, report.digest),
        repo=repo.path,
        label=repo.label,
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
        fingerprint=fingerprint(report, repo.path),
        variant=variant_of(report, repo.path),
        is_duplicate="duplicate_of" in report.resolver,
        headline=headline_of(report),
        advice=advice_for(report),
    )
