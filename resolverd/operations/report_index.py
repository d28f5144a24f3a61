"""A row for every report in every repo, cached so that the web page rereads only what has changed."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, explain
from resolverd.operations.advice import Advice, advice_for, headline_of
from resolverd.operations.find import FoundReport, ReportList, distinct_names, read_again
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.folder.claim_file import peek
from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, archived_paths, open_paths, read_report
from resolverd.reports.report import Report, Status, report_key
from resolverd.reports.variant import Variant, variant_of
from resolverd.util.files import Stamp, is_recent, stamp, stamp_of
from resolverd.util.text import without_escapes
from resolverd.util.times import parse_time

# With this many open reports, a stat of each file is too slow for every request.
_MANY_REPORTS = 1000
_SWEEP_SECONDS = 5


@dataclass(frozen=True)
class ReportRow:
    key: str
    repo: Path
    # For a linked worktree: its main checkout.
    main: Path | None
    # Names the repo, and the worktree if it is in one, so as to tell it from the others that were listed.
    label: str
    path: str
    error_id: str
    status: Status
    reason: str
    severity: str
    category: str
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
    # Of its fields, only the notes and the `resolver` block are kept.
    brief: Report
    # It is in progress, and a live process has its claim or a cloud agent has the work.
    is_running: bool = False

    # These are worked out on first use, since most rows are only ever counted.

    @functools.cached_property
    def headline(self) -> str:
        return headline_of(self.brief)

    @functools.cached_property
    def advice(self) -> Advice:
        return advice_for(self.brief, self.repo, is_running=self.is_running)

    @functools.cached_property
    def searchable(self) -> str:
        """All that a search looks in, in one case."""
        tags = (self.label, self.key, self.error_id, self.severity, self.status, self.reason, self.playbook, self.proof)
        words = (self.advice.state, self.advice.why, self.advice.next_step, without_escapes(self.brief.message))
        return "\n".join((*tags, *words)).casefold()


@dataclass
class _RepoCache:
    label: str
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
        self._labels: dict[str, str] = {}
        self._lock = threading.Lock()

    def rows(self, repos: Iterable[Repo], problems: list[str]) -> list[ReportRow]:
        found: dict[str, ReportRow] = {}
        repos = list(repos)
        with self._lock:
            if self._labels.keys() != (paths := {str(repo.path) for repo in repos}):
                self._labels = distinct_names(paths, 200)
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
        label, cache = self._labels[str(repo.path)], self._caches.get(repo.report_folder)
        if cache is None or cache.label != label:
            cache = self._caches[repo.report_folder] = _RepoCache(label)
        paths, rows = _open_rows(repo, folder, cache, problems)
        # Nobody edits an archived report in place, so the folder's own stamp shows every change.
        now = stamp_of(repo.report_folder / RESOLVED)
        if now is None or now != cache.archive_stamp:
            archive = list(archived_paths(folder))
            cache.archived = list(filter(None, (_row(repo, folder, path, cache, []) for path in archive)))
            cache.archive_stamp = None if now is None or is_recent(now) else now
            cache.rows = {path: cache.rows[path] for path in (*paths, *archive) if path in cache.rows}
        # A process can die with no trace in the report's file, so this is never cached.
        rows = [replace(row, is_running=True) if is_running(folder, row.brief) else row for row in rows]
        return [*rows, *cache.archived]


def is_running(folder: Folder, report: Report) -> bool:
    if report.status is Status.IN_PROGRESS:
        with contextlib.suppress(ResolverdError, OSError):  # Nobody can work under a damaged claim.
            claim = peek(folder, report.digest)
            return bool(claim and claim.record and (claim.held or claim.record.progress.stage.is_elsewhere))
    return False


def rows_of(reports: ReportList, width: int = 200) -> list[ReportRow]:
    """Returns the rows of reports that have been read already, in their order. Names are cut to `width`."""
    labels, rows = distinct_names(map(str, reports.repos), width), []
    for found in reports.found:
        row = make_row(found.repo, labels[str(found.repo.path)], found.filed)
        rows.append(replace(row, is_running=True) if is_found_running(found) else row)
    return rows


def is_found_running(found: FoundReport) -> bool:
    if found.filed.report.status is not Status.IN_PROGRESS:
        return False
    with open_folder(found.repo.report_folder, found.repo.path) or contextlib.nullcontext() as folder:
        return folder is not None and is_running(folder, found.filed.report)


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
            row = make_row(repo, cache.label, filed) if filed else None
            cache.rows[path] = (None if is_recent(now) else now, row)
        return row
    except FileNotFoundError:
        return None
    except (ResolverdError, OSError) as error:
        problems.append(explain(error, folder.where(path)))
        return None


def make_row(repo: Repo, label: str, filed: FiledReport) -> ReportRow:
    report = filed.report
    ended_at = parse_time(report.fields.get(f"{report.status}_at")) if report.status.finished else None
    return ReportRow(
        key=report_key(repo.path, report.digest),
        repo=repo.path,
        main=repo.main,
        label=label,
        path=filed.path,
        error_id=report.error_id[:200],
        status=report.status,
        reason=report.reason[:40],
        severity=report.severity,
        category=report.category,
        message=report.message.lstrip()[:1000],
        playbook=str(report.resolver.get("playbook") or "")[:100],
        proof=str(report.resolver.get("proof") or "")[:40],
        filed_at=filed.filed_at,
        changed_at=ended_at or filed.file.status.st_mtime,
        fingerprint=fingerprint(report, repo.path),
        variant=variant_of(report, repo.path),
        is_duplicate="duplicate_of" in report.resolver,
        brief=replace(report, fields={"resolution_notes": report.notes, "resolver": report.resolver}),
    )
