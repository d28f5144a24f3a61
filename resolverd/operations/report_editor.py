"""The one way for a command to change a report's status: under the report's claim, which keeps every daemon off it."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.operations.find import FoundReport
from resolverd.reports.folder import index
from resolverd.reports.folder.archive import complete_move, find_archived_copy, unarchive
from resolverd.reports.folder.claim import store
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import ChangedError, Folder, open_folder
from resolverd.reports.folder.read import FiledReport, name_of, open_paths, read_if_report
from resolverd.reports.outcome import Fields
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, Status
from resolverd.util.process.tree import end_all_of


@dataclass(frozen=True)
class ReportEditor:
    _folder: Folder
    _filed: FiledReport
    _claim: ClaimFile | None

    @property
    def report(self) -> Report:
        """As it is under the claim, which may not be as it was found."""
        return self._filed.report

    @property
    def progress(self) -> Progress | None:
        """How far the work on it had come, if any was under way."""
        return self._claim.record.progress if self._claim and self._claim.record else None

    def write(self, fields: Fields) -> None:
        """Stores the report's new state where that belongs, and forgets the work that was done on it."""
        must_return = self._filed.archived and fields["resolution_status"] != Status.RESOLVED
        (unarchive if must_return else store)(self._folder, self._filed, fields)
        if self._claim:
            self._claim.discard()


@contextlib.contextmanager
def editing(found: FoundReport, *, timeout: float, if_busy: str | None) -> Iterator[ReportEditor]:
    """As `claimed`, and then updates pending.json."""
    with claimed(found, timeout=timeout, if_busy=if_busy) as editor:
        yield editor
    repair_index(found.repo)


@contextlib.contextmanager
def claimed(found: FoundReport, *, timeout: float, if_busy: str | None) -> Iterator[ReportEditor]:
    """Takes the report's claim and reads the report again. Whatever else must change with it goes in the block.

    If the claim stays held for `timeout` seconds, `if_busy` is raised as the reason. With None the block runs all the
    same, which is safe only for resolving the report: a worker gives way to that.
    """
    changed = ResolverdError(f"{found.file}: it changed just now; look at it again with `resolverd show`")
    folder = open_folder(found.repo.report_folder, found.repo.path)
    if folder is None:
        raise changed
    with folder:
        claim = ClaimFile.take(folder, found.filed.report.digest, timeout)
        if claim is None and if_busy:
            raise ResolverdError(f"{found.file}: {if_busy}")
        try:
            with claim or contextlib.nullcontext():
                if claim and claim.record and claim.record.progress.owner:
                    end_all_of(claim.record.progress.owner)
                yield ReportEditor(folder, _only_copy(folder, found.filed), claim)
        except ChangedError:
            raise changed from None


def _only_copy(folder: Folder, found: FiledReport) -> FiledReport:
    """Returns the report where it is now, having finished any move to the archive that was left half made."""
    report = found.report
    for path in dict.fromkeys((found.path, f"{PENDING}/{report.name}", report.name)):
        filed = read_if_report(folder, path)
        if filed and not filed.archived and filed.report.digest == report.digest:
            if find_archived_copy(folder, report) is None:
                return filed
            complete_move(folder, filed)
    filed = find_archived_copy(folder, report) or read_if_report(folder, found.path)
    if filed is None or filed.report.digest != report.digest:
        raise ChangedError(found.path)
    return filed


def repair_index(repo: Repo) -> None:
    """Updates pending.json. If that is locked or unreadable it is left to the engine, which can wait for it."""
    if (folder := open_folder(repo.report_folder, repo.path)) is None:
        return
    with folder, contextlib.suppress(index.BusyError, ResolverdError):
        reports = filter(None, (read_if_report(folder, path) for path in open_paths(folder)))
        known = {name_of(filed.path): index.entry_for(folder, filed) for filed in reports}
        file = index.read_index(folder)
        index.repair_index(folder, file, index.parse_index(folder, file), known, time.time())
