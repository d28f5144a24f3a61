"""Waiting for a report's answer."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.reporter.models import Receipt
from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import FiledReport, read_if_report
from resolverd.reports.report import Report, report_key
from resolverd.util.files import Stamp, stamp_of

# A few stats this often cost next to nothing. Unlike a watch, they work on any disk, and count towards no limit.
TICK_SECONDS = 0.025
# Somebody who finishes a report by hand may write it in place, or remove it before they archive it.
_ABSENCE_TIMEOUT = 3


@dataclass(frozen=True, slots=True)
class ReportLocation:
    """A report as it was last read, and where its file was."""

    repo: Path
    folder: Path
    # Relative to the folder.
    path: str
    report: Report

    @property
    def file(self) -> Path:
        return self.folder / self.path

    @property
    def key(self) -> str:
        return report_key(self.repo, self.report.digest)

    @property
    def possible_paths(self) -> list[str]:
        """Where it may be now, in the order that a report moves, so that it is not missed on its way."""
        names = dict.fromkeys([self.report.name, self.report.free_name])
        return list(dict.fromkeys([self.path, *(f"{place}/{name}" for name in names for place in (PENDING, RESOLVED))]))

    def receipt(self, known_answer: str | None = None) -> Receipt:
        report = self.report
        return Receipt(
            error_id=report.error_id,
            category=report.category,
            severity=report.severity,
            status=report.status.value,
            notes=report.notes,
            known_answer=known_answer,
            repo=str(self.repo),
            file=str(self.file),
        )


def reread(location: ReportLocation) -> ReportLocation | None:
    if (folder := open_folder(location.folder, location.repo)) is None:
        return None
    with folder:
        candidates = (read_if_report(folder, path) for path in location.possible_paths)
        found = [filed for filed in candidates if filed and _is_same(filed, location.report)]
    best = max(found, key=lambda filed: (filed.report.status.finished, filed.archived), default=None)
    return ReportLocation(location.repo, location.folder, best.path, best.report) if best else None


def wait_for(location: ReportLocation, timeout: float, poll_interval: float) -> ReportLocation:
    """The report once it is finished, or when the time is up."""
    for seen in poll_report(location, timeout, poll_interval):
        location = seen
        time.sleep(0 if location.report.status.finished else TICK_SECONDS)
    return location


def poll_report(location: ReportLocation, timeout: float, poll_interval: float) -> Iterator[ReportLocation]:
    """Yield the report until it is finished or the time is up. The caller sleeps between items.

    It is read again when its file changes, and every `poll_interval` seconds regardless.
    """
    paths = [f"{location.folder}/{path}" for path in location.possible_paths]
    now = time.monotonic()
    deadline, read_at, absent_since = now + timeout, now, None
    stamps: list[Stamp | None] = []
    while True:
        before, stamps = stamps, list(map(stamp_of, paths))
        if stamps != before or absent_since or now - read_at >= poll_interval or now >= deadline:
            seen, read_at = reread(location), now
            location, absent_since = seen or location, None if seen else absent_since or now
        if absent_since and now - absent_since > _ABSENCE_TIMEOUT:
            raise ResolverdError(f"{location.file}: the report is gone or unreadable; file it again")
        yield location
        if now >= deadline or (location.report.status.finished and not absent_since):
            return
        now = time.monotonic()


def _is_same(filed: FiledReport, wanted: Report) -> bool:
    # Whoever finishes a report by hand may retype its message or its time.
    same_id = filed.report.error_id == wanted.error_id and len(wanted.error_id) >= 32
    return same_id or filed.report.digest == wanted.digest
