"""One report in our hands. Others may rewrite, finish or overwrite its file at any moment, so each write rereads it."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Any

from resolverd.errors import RefusedError, ResolverdError, UnreadableError
from resolverd.reports import outcome
from resolverd.reports.folder.archive import archive, archive_displaced, find_archived_copy
from resolverd.reports.folder.claim_file import ClaimFile, ClaimRecord, claim_path
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.files import ChangedError, File, Folder
from resolverd.reports.folder.markdown_copy import read_markdown_copy, refresh_markdown_copy
from resolverd.reports.folder.read import FiledReport, digest_at, name_of, read_if_report, read_report
from resolverd.reports.outcome import Fields, Outcome
from resolverd.reports.progress import Progress
from resolverd.reports.report import MAX_REWRITTEN_BYTES, Report, Status, dump_report, make_report, parse_report
from resolverd.util.text import decode

_SETTLE_SECONDS = 1.0
_TRIES = 20


class Claim:
    def __init__(self, folder: Folder, journal: ClaimFile) -> None:
        self.folder, self._journal = folder, journal
        # The report's file, for as long as nobody but us has written it since the claim.
        self._written: File | None = None

    @property
    def report(self) -> Report:
        """As it was when first claimed."""
        return self._record.report

    @property
    def progress(self) -> Progress:
        return self._record.progress

    @property
    def _record(self) -> ClaimRecord:
        assert self._journal.record
        return self._journal.record

    def begin(self, filed: FiledReport | None, progress: Progress, notes: str, *, new_attempt: bool) -> None:
        """`filed` is None for a report that survives only in its journal. Raises ChangedError if it is out of date."""
        if self._journal.record:
            self._journal.save(progress)
            if filed:
                self._mark(filed, notes, new_attempt)
        else:
            assert filed
            twin = read_markdown_copy(self.folder, filed.path)
            with self._journal.beginning(filed, decode(twin.data) if twin else "", progress):
                self._mark(filed, notes, new_attempt)

    def save(self, **changes: Any) -> None:
        self._journal.save(dataclasses.replace(self.progress, **changes))

    def is_wanted(self) -> bool:
        """False once somebody else has finished the report or removed it."""
        return self._find() is not None

    def say(self, notes: str) -> None:
        self._write(lambda report: outcome.claimed(report, notes, new_attempt=False))

    def park(self, notes: str | None = None, **changes: Any) -> None:
        """Give the report back as pending, keeping the progress for whoever takes it next."""
        self._write(lambda report: outcome.released(report, notes))
        self.save(owner=None, **changes)

    def finish(self, result: Outcome, on_stored: Callable[[], None] = lambda: None) -> bool:
        """False if somebody else's finish came first, and stands. `on_stored` is called as soon as ours does."""
        ours = self._write(lambda report: outcome.finished(report, result, time.time()), on_stored)
        self._journal.discard()
        return ours

    def restore(self) -> None:
        """After a disk error, put back the file as it was before the claim."""
        with contextlib.suppress(OSError, ChangedError):
            if self._written:
                self.folder.swap_in(self._journal.original, self._written)
        with contextlib.suppress(OSError):
            if self._journal.record:
                # Starting over would launch the fixer again, which must not go on without end.
                paid = bool(self.progress.handle.get("launched"))
                self.save(owner=None, interruptions=self.progress.interruptions + paid)

    def _mark(self, filed: FiledReport, notes: str, new_attempt: bool) -> None:
        with contextlib.suppress(OSError):
            self.folder.unlink(self._journal.original)
            self.folder.link(filed.path, self._journal.original)
        fields = outcome.claimed(filed.report, notes, new_attempt=new_attempt)
        self._written = self.folder.replace(filed.file, dump_report(fields))

    def _write(self, edit: Callable[[Report], Fields], on_stored: Callable[[], None] = lambda: None) -> bool:
        for _ in range(_TRIES):
            found = self._find()
            if found is None:
                return False
            with contextlib.suppress(ChangedError):
                if isinstance(found, FiledReport):
                    untouched = self._written and self._written.data == found.file.data
                    written = store(self.folder, found, edit(found.report), on_stored)
                    self._written = written if untouched else None
                elif (report := make_report(edit(found), found.name)).status.finished:
                    archive_displaced(self.folder, report, self._record.twin_text, self._record.access)
                    on_stored()
                return True
        raise ResolverdError(f"{self.folder.where(self._record.path)}: keeps changing; stop whatever rewrites it")

    def _find(self) -> FiledReport | Report | None:
        """The report's file; or the bare report, if a newer one has its name; or None, if it needs nothing more."""
        self.folder.reopen()
        filed = self._read_when_settled()
        if filed and filed.report.digest == self.report.digest:
            return None if filed.report.status.finished or find_archived_copy(self.folder, self.report) else filed
        if not is_displaced(self.folder, self._record):
            return None
        return make_report(outcome.claimed(self.report, "", new_attempt=True), self.report.name)

    def _read_when_settled(self) -> FiledReport | None:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            try:
                return read_report(self.folder, self._record.path)
            except UnreadableError:
                time.sleep(0.02)
            except RefusedError:
                break
        return None


def is_displaced(folder: Folder, record: ClaimRecord) -> bool:
    """For a claimed report that is no longer at its path: was it overwritten, rather than finished or deleted?"""
    if folder.status(record.path):
        # A status that we do not know makes it unreadable, but no other report.
        taken = digest_at(folder, record.path) != record.report.digest
    else:
        archived = folder.status(f"{RESOLVED}/{record.report.name}")
        taken = archived is not None and archived.st_mtime >= record.progress.since - 0.02
    return taken and find_archived_copy(folder, record.report) is None


def store(
    folder: Folder, filed: FiledReport, fields: Fields, on_stored: Callable[[], None] = lambda: None
) -> File | None:
    """Write a report's new state where that state belongs. Returns the file, unless it moved to the archive."""
    report = make_report(fields, filed.report.name)
    if report.status is Status.RESOLVED and not filed.archived:
        archive(folder, filed, fields, on_stored)
        return None
    file = folder.replace(filed.file, dump_report(fields))
    on_stored()
    if report.status.finished or filed.report.status.finished:
        refresh_markdown_copy(folder, FiledReport(report, file))
    return file


def rescue_newer(folder: Folder, record: ClaimRecord) -> None:
    """For a claim whose owner was killed."""
    for staged in folder.staged_for(record.path):
        with contextlib.suppress(ResolverdError, ChangedError):
            if file := folder.read(staged, MAX_REWRITTEN_BYTES):
                report = parse_report(file.data, name_of(record.path), folder.where(staged))
                # With a claim, ours included, it is safe in that claim's journal.
                if not folder.status(claim_path(report.digest)) and not find_archived_copy(folder, report):
                    _put_back(folder, staged, report, record)


def _put_back(folder: Folder, staged: str, report: Report, record: ClaimRecord) -> None:
    there = read_if_report(folder, record.path)
    if there and there.report.digest == record.report.digest:
        folder.swap_in(staged, there.file)
    elif not folder.status(record.path):
        folder.move(staged, record.path)
    elif not there or there.report.digest != report.digest:
        folder.move(staged, os.path.join(os.path.dirname(record.path), report.free_name))
