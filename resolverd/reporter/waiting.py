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
from resolverd.reports.report import Report
from resolverd.util.files import Stamp, stamp_of

# A few stats this often cost next to nothing. Unlike a watch, they work on any disk, and count towards no limit.
TICK = 0.025
# Somebody who finishes a report by hand may write it in place, or remove it before they archive it.
_ABSENCE_PATIENCE = 3


@dataclass(frozen=True, slots=True)
class ReportLocation:
    repo: Path
    folder: Path
    # Within the folder, when the report was last seen.
    path: str
    report: Report

    @property
    def places(self) -> list[str]:
        """In the order that a report moves, so that it is not missed on its way."""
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
            file=str(self.folder / self.path),
        )


def reread(at: ReportLocation) -> ReportLocation | None:
    if (folder := open_folder(at.folder, at.repo)) is None:
        return None
    with folder:
        found = [filed for path in at.places if (filed := read_if_report(folder, path)) and _is_it(filed, at.report)]
    best = max(found, key=lambda filed: (filed.report.status.finished, filed.archived), default=None)
    return ReportLocation(at.repo, at.folder, best.path, best.report) if best else None


def wait_for(at: ReportLocation, timeout: float, poll_interval: float) -> ReportLocation:
    """Until it is finished or the time is up."""
    for seen in sightings(at, timeout, poll_interval):
        at = seen
        time.sleep(0 if at.report.status.finished else TICK)
    return at


def sightings(at: ReportLocation, timeout: float, poll_interval: float) -> Iterator[ReportLocation]:
    """The caller pauses between them. It is read when it changes, and each `poll_interval` regardless."""
    paths = [f"{at.folder}/{path}" for path in at.places]
    now = time.monotonic()
    give_up, read_at, absent_since = now + timeout, now, None
    stamps: list[Stamp | None] = []
    while True:
        before, stamps = stamps, list(map(stamp_of, paths))
        if stamps != before or absent_since or now - read_at >= poll_interval or now >= give_up:
            seen, read_at = reread(at), now
            at, absent_since = seen or at, None if seen else absent_since or now
        if absent_since and now - absent_since > _ABSENCE_PATIENCE:
            raise ResolverdError(f"{at.folder / at.path}: the report is gone or unreadable; file it again")
        yield at
        if now >= give_up or (at.report.status.finished and not absent_since):
            return
        now = time.monotonic()


def _is_it(filed: FiledReport, wanted: Report) -> bool:
    """Whoever finishes a report by hand may retype its message or its time."""
    same_id = filed.report.error_id == wanted.error_id and len(wanted.error_id) >= 32
    return same_id or filed.report.digest == wanted.digest
