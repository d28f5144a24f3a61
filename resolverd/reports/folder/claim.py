"""Writes a claimed report's status and notes, and archives it.

Others may rewrite, finish or overwrite its file at any moment, so each write rereads it.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Self

from resolverd.errors import RefusedError, ResolverdError, UnreadableError
from resolverd.reports import outcome
from resolverd.reports.folder.archive import archive, archive_displaced, find_archived_copy
from resolverd.reports.folder.claim_file import ClaimFile, ClaimRecord, claim_path
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.files import ChangedError, File, Folder
from resolverd.reports.folder.markdown_copy import read_markdown_copy, refresh_markdown_copy
from resolverd.reports.folder.read import FiledReport, digest_at, name_of, read_if_report, read_report
from resolverd.reports.folder.review_copies import update_copy
from resolverd.reports.notes import Notes
from resolverd.reports.outcome import Fields, Outcome
from resolverd.reports.progress import Progress
from resolverd.reports.report import MAX_REWRITTEN_BYTES, Report, Status, dump_report, make_report, parse_report
from resolverd.util.text import decode

_SETTLE_SECONDS = 1.0
_TRIES = 20


class Claim:
    def __init__(self, folder: Folder, file: ClaimFile) -> None:
        self.folder, self._file = folder, file
        # The report's file, for as long as nobody but us has written it since the claim.
        self._written: File | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """After an error, such as a full disk, puts the report's file back as it was before the claim."""
        with contextlib.suppress(OSError, ChangedError):
            if error and self._written:
                self.folder.swap_in(self._file.original, self._written)
        with contextlib.suppress(OSError):
            if error and self._file.record:
                # Starting over would launch the fixer again, which must not go on without end.
                interruptions = self.progress.interruptions + self.progress.stage.launched
                self.save(dataclasses.replace(self.progress, owner=None, interruptions=interruptions))

    @property
    def report(self) -> Report:
        """As it was when first claimed."""
        return self._record.report

    @property
    def progress(self) -> Progress:
        return self._record.progress

    @property
    def _record(self) -> ClaimRecord:
        assert self._file.record
        return self._file.record

    def begin(self, filed: FiledReport | None, progress: Progress, notes: Notes, *, new_attempt: bool) -> None:
        """Marks the report in progress. Raises ChangedError if `filed` is out of date.

        `filed` is None for a report that survives only in its claim file.
        """
        if self._file.record:
            self._file.save(progress)
            if filed:
                self._mark(filed, notes, new_attempt)
        else:
            assert filed
            markdown = read_markdown_copy(self.folder, filed.path)
            with self._file.beginning(filed, decode(markdown.data) if markdown else "", progress):
                self._mark(filed, notes, new_attempt)

    def save(self, progress: Progress) -> None:
        self._file.save(progress)

    def is_wanted(self) -> bool:
        """False once somebody else has finished the report or removed it."""
        return self._find() is not None

    def say(self, notes: Notes) -> None:
        self._write(lambda report: outcome.claimed(report, notes.text, new_attempt=False))

    def park(self, notes: Notes | None = None, *, not_before: float) -> None:
        """Gives the report back as pending, keeping the progress for whoever takes it next."""
        self._write(lambda report: outcome.released(report, notes.text if notes else None))
        self.save(dataclasses.replace(self.progress, owner=None, not_before=not_before))

    def put_back(self) -> None:
        """Leaves the report as it was before the claim."""
        self._write(lambda _: dict(self.report.fields))
        self._file.discard()

    def finish(self, result: Outcome, on_stored: Callable[[], None] = lambda: None) -> bool:
        """Stores the outcome, and calls `on_stored` as soon as it is on disk. False if another's finish came first."""
        ours = self._write(lambda report: outcome.finished(report, result, time.time()), on_stored)
        self._file.discard()
        return ours

    def _mark(self, filed: FiledReport, notes: Notes, new_attempt: bool) -> None:
        with contextlib.suppress(OSError):
            self.folder.unlink(self._file.original)
            self.folder.link(filed.path, self._file.original)
        fields = outcome.claimed(filed.report, notes.text, new_attempt=new_attempt)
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
                    archive_displaced(self.folder, report, self._record.markdown, self._record.access)
                    on_stored()
                return True
        raise ResolverdError(f"{self.folder.where(self._record.path)}: keeps changing; stop whatever rewrites it")

    def _find(self) -> FiledReport | Report | None:
        """Returns the report's file, the bare report if a newer one has its name, or None if it needs nothing more."""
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
    """Whether a claimed report that is no longer at its path was overwritten, rather than finished or deleted."""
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
    """Writes a report's new state where that state belongs. Returns the file, unless it moved to the archive."""
    report = make_report(fields, filed.report.name)
    update_copy(folder, filed.path, report)
    if report.status is Status.RESOLVED and not filed.archived:
        archive(folder, filed, fields, on_stored)
        return None
    file = folder.replace(filed.file, dump_report(fields))
    on_stored()
    if report.status.finished or filed.report.status.finished:
        refresh_markdown_copy(folder, FiledReport(report, file))
    return file


def rescue_newer(folder: Folder, record: ClaimRecord) -> None:
    """Puts back a newer report that the claim's killed owner had just swapped out of its place.

    A write takes the old file out, looks at it, and puts it back if it is a newer report. A kill can come between.
    """
    for staged in folder.staged_for(record.path):
        with contextlib.suppress(ResolverdError, ChangedError):
            if file := folder.read(staged, MAX_REWRITTEN_BYTES):
                report = parse_report(file.data, name_of(record.path), folder.where(staged))
                # With a claim, ours included, it is safe in that claim's file.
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
