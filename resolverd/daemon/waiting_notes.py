"""Writes into the notes of one repo's unclaimed reports what they wait for, and remembers what each says now."""

import contextlib
import time
from dataclasses import dataclass

from resolverd.config.repos import Repo
from resolverd.errors import DamagedError, ResolverdError
from resolverd.reports import outcome
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import ChangedError, Folder, open_folder
from resolverd.reports.folder.read import FiledReport, read_if_report
from resolverd.reports.notes import NextStep, Notes
from resolverd.reports.report import Report, Status, dump_report
from resolverd.state.ledger.ledger import Ledger


@dataclass(slots=True)
class Waiter:
    """A report that has no outcome yet."""

    digest: str
    # When it was first read, by the monotonic clock.
    since: float
    # What it waits for, unless that is its turn on the ready queue.
    cause: str = ""
    # The cause that its notes give. "?": one that we did not write, and None: they give none.
    written: str | None = None


class WaitingNotes:
    def __init__(self, repo: Repo, ledger: Ledger) -> None:
        self.repo, self._ledger = repo, ledger
        self.waiters: dict[str, Waiter] = {}

    def clear(self) -> None:
        self.waiters.clear()

    def note_read(self, folder: Folder, path: str, filed: FiledReport | None) -> FiledReport | None:
        """Records what is at the path now. Returns it, without our notes if somebody else has taken or finished it."""
        known = self.waiters.pop(path, None)
        if filed is None:
            return None
        report, has_notes = filed.report, outcome.waiting_notes(filed.report)
        if not _may_wait(report):
            return _remove_notes(folder, filed) if has_notes else filed
        known = known if known and known.digest == report.digest else Waiter(report.digest, time.monotonic())
        # Another resolverd's words stand until our own cause changes, or the two would rewrite each other for ever.
        self.waiters[path] = Waiter(report.digest, known.since, written=(known.written or "?") if has_notes else None)
        return filed

    def set_cause(self, path: str, cause: str) -> None:
        if waiter := self.waiters.get(path):
            # Notes about an earlier wait must not outlast it.
            waiter.cause = cause or ("resolverd has begun on this, and goes on with it soon" if waiter.written else "")

    def write(self, path: str, cause: str) -> None:
        """Puts the cause in the report's notes, unless it has moved on. Errors are left for its worker to meet."""
        waiter = self.waiters.get(path)
        if waiter is None or waiter.written == cause:
            return
        with contextlib.suppress(OSError, ResolverdError, ChangedError), contextlib.ExitStack() as held:
            if (folder := open_folder(self.repo.report_folder, self.repo.path)) is None:
                return
            held.enter_context(folder)
            # Under its claim, so that no worker or command sees it change. Nobody can take one that is damaged.
            with contextlib.suppress(DamagedError):
                if (claim := ClaimFile.take(folder, waiter.digest, timeout=0)) is None:
                    return
                held.enter_context(claim)
            waiter.written, filed = cause, read_if_report(folder, path)
            if filed and filed.report.digest == waiter.digest and _may_wait(filed.report):
                self._replace_notes(folder, filed, Notes(NextStep.WAIT, f"{cause}.").text)

    def _replace_notes(self, folder: Folder, filed: FiledReport, text: str) -> None:
        if text == outcome.waiting_notes(filed.report):
            return
        # The file's ctime is when it arrived, which decides whose answer it may share. No write can keep that.
        with contextlib.suppress(ResolverdError):
            arrived_at = min(filed.arrived_at, time.time())
            self._ledger.history.record_seen(self.repo.path, filed.report, arrived_at, filed.filed_at)
        # Its mtime is its place in the queue, if it has no timestamp.
        folder.replace(filed.file, dump_report(outcome.waiting(filed.report, text)), keep_time=True)


def _may_wait(report: Report) -> bool:
    return report.status is Status.PENDING or (report.status is Status.IN_PROGRESS and outcome.is_our_claim(report))


def _remove_notes(folder: Folder, filed: FiledReport) -> FiledReport:
    fields = {**filed.report.fields, "resolution_notes": outcome.without_waiting_notes(filed.report)}
    with contextlib.suppress(OSError, ChangedError):
        folder.replace(filed.file, dump_report(fields), keep_time=True)
    return read_if_report(folder, filed.path) or filed
