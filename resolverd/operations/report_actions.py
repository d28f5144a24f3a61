"""What an operator can do to one report: retry it, mark it resolved, cancel it, or undo its fix."""

import contextlib
import functools
import getpass
import threading
import time
from collections.abc import Iterator

from resolverd import log
from resolverd.errors import ResolverdError, UsageError
from resolverd.fixes.change import name_some
from resolverd.fixes.landing import journal as landing_journal
from resolverd.fixes.landing.after_land import rebuild
from resolverd.fixes.landing.edits import EditedError, file_equals
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.remote.poller import dismiss_agents_of
from resolverd.operations.find import FoundReport
from resolverd.redact import redact, secrets_in
from resolverd.reports import outcome
from resolverd.reports.folder import index
from resolverd.reports.folder.archive import complete_move, find_archived_copy, unarchive
from resolverd.reports.folder.claim import store
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import ChangedError, Folder, open_folder
from resolverd.reports.folder.read import FiledReport, name_of, open_paths, read_if_report
from resolverd.reports.notes import Notes
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Status
from resolverd.resolver import outcomes
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.process.environment import inherited
from resolverd.util.process.tree import end_all_of, new_owner

_LOCK_TIMEOUT = 15


def retry(found: FoundReport, ledger: Ledger) -> None:
    """Makes the report pending, and forgets its attempts and interruptions."""
    # Whoever asks has likely just repaired the login.
    ledger.budget.end_pauses()
    ledger.state.cancel_request(found.key).unlink(missing_ok=True)
    refusal = "resolverd is working on it now; retry once it has finished"
    with _editing(found) as folder, _claimed(folder, found, 1, refusal) as claim:
        claim.discard()
        # Before the report is pending, or a daemon could give it the old outcome again.
        ledger.history.record_seen(found.repo.path, found.filed.report, None, found.filed.filed_at)
        ledger.history.reopen(found.key)
        filed = _only_copy(folder, found.filed)
        (unarchive if filed.archived else store)(folder, filed, outcome.reopened(filed.report))


def mark_resolved(found: FoundReport, notes: str) -> None:
    """Resolves the report with these notes. It takes no claim: a running attempt finds it finished and gives way."""
    if not notes.strip():
        raise UsageError("--notes is empty; say what the reporter should do next")
    if found.filed.report.status is Status.RESOLVED:
        raise UsageError(f"{found.file}: it is resolved already; `resolverd retry` reopens it")
    by_hand = Outcome(notes=Notes(None, verbatim=redact(notes)), by=_user())
    fields = outcome.finished(found.filed.report, by_hand, time.time())
    with _editing(found) as folder:
        store(folder, found.filed, fields)


def cancel(found: FoundReport, ledger: Ledger) -> None:
    """Asks whoever is running the report to stop, then fails it as cancelled."""
    if found.filed.report.status.finished:
        raise UsageError(f"{found.file}: it is {found.filed.report.status} already; there is nothing to cancel")
    request = ledger.state.cancel_request(found.key)
    ledger.state.folder(request.parent.name)
    with _editing(found) as folder, contextlib.ExitStack() as cleanup:
        request.touch()
        cleanup.callback(request.unlink, missing_ok=True)
        refusal = "its fix is landing, or it runs under another config; try `undo` later"
        with _claimed(folder, found, _LOCK_TIMEOUT, refusal) as claim:
            filed = read_if_report(folder, found.filed.path)
            if filed is None or filed.report.digest != found.filed.report.digest:
                raise ResolverdError(f"{found.file}: it ended before it could be cancelled; see `resolverd show`")
            if not filed.report.status.finished:
                progress = claim.record.progress if claim.record else None
                ended = outcomes.with_kept_fix(outcomes.cancelled(), progress, ledger.state, found.key)
                store(folder, filed, outcome.finished(filed.report, ended, time.time()))
            claim.discard()
    log_once = functools.cache(lambda problem: log.error("problem", error=problem))
    if not dismiss_agents_of(ledger.state, found.key, log_once):
        log.warning(
            "cloud-agent-left", cause="Cursor could not be told", effect="the next `run` or `once` with the key does"
        )


def undo(found: FoundReport, ledger: Ledger) -> list[str]:
    """Reverts the report's landed fix. Returns the paths of the files put back."""
    records, root = FixStore(ledger.state, found.key), found.repo.path
    edits = [edit.reversed() for edit in records.landing()]
    if not edits:
        raise ResolverdError(f"{found.file}: no fix of ours is landed for it, so there is nothing to undo")
    with _editing(found) as folder:
        lock = folder.lock_checkout(_LOCK_TIMEOUT)
        if lock is None:
            raise ResolverdError(f"{root}: resolverd is at work in this checkout; try again when it is done")
        with contextlib.closing(lock):
            landing_journal.roll_back(root)
            needed = [edit for edit in edits if not file_equals(root, edit.path, edit.after)]
            try:
                if edited := [edit.path for edit in needed if not file_equals(root, edit.path, edit.before)]:
                    raise EditedError(name_some(edited))
                with landing_journal.applying(root, needed):
                    pass
            except EditedError as error:
                raise ResolverdError(
                    f"{root}: {error} changed after the fix landed; nothing was undone, so revert it by hand"
                ) from None
            # Without its fix, the report cannot stay resolved.
            fields = outcome.finished(found.filed.report, outcomes.undone(), time.time())
            (unarchive if found.filed.archived else store)(folder, found.filed, fields)
            records.forget_landing()
            ledger.history.finish(found.key, outcomes.undone(), time.time())
            _rebuild(found, ledger)
    return [edit.path for edit in edits]


@contextlib.contextmanager
def _editing(found: FoundReport) -> Iterator[Folder]:
    """Opens the report's folder for a change, and updates pending.json afterwards."""
    changed = ResolverdError(f"{found.file}: it changed just now; look at it again with `resolverd show`")
    folder = open_folder(found.repo.report_folder, found.repo.path)
    if folder is None:
        raise changed
    with folder:
        try:
            yield folder
        except ChangedError:
            raise changed from None
        _repair_index(folder)


@contextlib.contextmanager
def _claimed(folder: Folder, found: FoundReport, timeout: float, refusal: str) -> Iterator[ClaimFile]:
    """Takes the report's claim, and kills any commands that its last owner left running."""
    claim = ClaimFile.take(folder, found.filed.report.digest, timeout)
    if claim is None:
        raise ResolverdError(f"{found.file}: {refusal}")
    with claim:
        if claim.record and claim.record.progress.owner:
            end_all_of(claim.record.progress.owner)
        yield claim


def _repair_index(folder: Folder) -> None:
    """Updates pending.json. If that is locked or unreadable it is left to the engine, which can wait for it."""
    reports = filter(None, (read_if_report(folder, path) for path in open_paths(folder)))
    known = {name_of(filed.path): index.entry_for(folder, filed) for filed in reports}
    with contextlib.suppress(index.BusyError, ResolverdError):
        file = index.read_index(folder)
        index.repair_index(folder, file, index.parse_index(folder, file), known, time.time())


def _only_copy(folder: Folder, filed: FiledReport) -> FiledReport:
    """Removes a pending copy that was left beside an archived report. Returns the archived one."""
    # A daemon would take such a copy for an unfinished move to the archive, and not for the retry.
    for path in open_paths(folder) if filed.archived else ():
        copy = read_if_report(folder, path) if name_of(path) == filed.report.name else None
        if copy and copy.report.digest == filed.report.digest:
            complete_move(folder, copy)
            return find_archived_copy(folder, filed.report) or filed
    return filed


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "a person"


def _rebuild(found: FoundReport, ledger: Ledger) -> None:
    repo, env = found.repo, inherited(found.repo.settings.pass_env)
    log_file = ledger.attempts.begin(found.key, repo.path, found.filed.report.error_id, "undo")
    with (
        ledger.state.scratch(found.key) as scratch,
        contextlib.closing(AttemptLog(log_file, secrets_in(env))) as output,
    ):
        variables = {**env, "RESOLVERD_REPO": str(repo.path)}
        shell = Shell(
            cwd=repo.path,
            env=variables,
            owner=new_owner(),
            log=output,
            stop=threading.Event(),
            notes_file=scratch / "notes",
        )
        setback = rebuild(shell, repo, {}) if repo.trusted else None
    ledger.attempts.end(found.key, "failed" if setback else "done", setback.why if setback else "")
    if setback:
        # A build that the fix repaired is broken again, as asked; that is worth knowing, but no failure of the undo.
        log.warning("rebuild-failed", cause=setback.why, log=log_file)
