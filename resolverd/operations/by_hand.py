"""A person's word on one report: try it again, or call it resolved."""

import contextlib
import getpass
import time
from collections.abc import Iterator

from resolverd.errors import ResolverdError, UsageError
from resolverd.operations.find import Found
from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.reports.folder import index
from resolverd.reports.folder.archive import archived_self, complete_move, unarchive
from resolverd.reports.folder.claim import store
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import ChangedError, Folder, open_folder
from resolverd.reports.folder.read import Filed, name_of, open_paths, read_if_report
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Status
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.process.tree import end_all_of


def retry(found: Found, ledger: Ledger) -> None:
    """Make the report pending, with its climb and its interruptions forgotten."""
    # Whoever asks has likely just mended the login.
    ledger.budget.end_pauses()
    ledger.state.cancel_request(found.key).unlink(missing_ok=True)
    with changing(found) as folder:
        journal = ClaimFile.take(folder, found.filed.report.digest, timeout=1)
        if journal is None:
            raise ResolverdError(f"{found.file}: resolverd is working on it now; retry once it has finished")
        with journal:
            if journal.record and journal.record.progress.owner:
                end_all_of(journal.record.progress.owner)
            journal.discard()
            # Before the report is pending, or a daemon could hand it the old answer again.
            ledger.history.record_seen(found.repo.path, found.filed.report, None, found.filed.filed_at)
            ledger.history.reopen(found.key)
            filed = _only_copy(folder, found.filed)
            if filed.archived:
                unarchive(folder, filed, outcome.reopened(filed.report))
            else:
                store(folder, filed, outcome.reopened(filed.report))


def resolve_by_hand(found: Found, notes: str) -> None:
    """Takes no claim: a run under way finds the report finished, and that finish stands."""
    if not notes.strip():
        raise UsageError("--notes is empty; say what the reporter should do next")
    if found.filed.report.status is Status.RESOLVED:
        raise UsageError(f"{found.file}: it is resolved already; `resolverd retry` reopens it")
    fields = outcome.finished(found.filed.report, Outcome(notes=redact(notes), by=_user()), time.time())
    with changing(found) as folder:
        store(folder, found.filed, fields)


def _true_up_queue(folder: Folder) -> None:
    """A queue that is busy or unreadable is left for the engine, which can wait for it."""
    reports = filter(None, (read_if_report(folder, path) for path in open_paths(folder)))
    known = {name_of(filed.path): index.entry_for(folder, filed) for filed in reports}
    with contextlib.suppress(index.BusyError, ResolverdError):
        file = index.read_queue(folder)
        index.repair_queue(folder, file, index.parse_queue(folder, file), known, time.time())


@contextlib.contextmanager
def changing(found: Found) -> Iterator[Folder]:
    changed = ResolverdError(f"{found.file}: it changed just now; look at it again with `resolverd show`")
    folder = open_folder(found.repo.report_folder, found.repo.path)
    if folder is None:
        raise changed
    with folder:
        try:
            yield folder
        except ChangedError:
            raise changed from None
        _true_up_queue(folder)


def _only_copy(folder: Folder, filed: Filed) -> Filed:
    """A pending copy left beside an archived report would be taken for a move to complete, not for the retry."""
    for path in open_paths(folder) if filed.archived else ():
        copy = read_if_report(folder, path) if name_of(path) == filed.report.name else None
        if copy and copy.report.digest == filed.report.digest:
            complete_move(folder, copy)
            return archived_self(folder, filed.report) or filed
    return filed


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "a person"
