"""A person's word on a run or its fix: cancel it, or undo it."""

import contextlib
import threading
import time

from resolverd import log
from resolverd.errors import ResolverdError, UsageError
from resolverd.fixes.change import name_some
from resolverd.fixes.landing import journal as landing_journal
from resolverd.fixes.landing.after_land import rebuild
from resolverd.fixes.landing.edits import EditedError, file_equals
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.remote.poll import dismiss_agents_of
from resolverd.operations.by_hand import changing
from resolverd.operations.find import Found
from resolverd.redact import secrets_in
from resolverd.reports import outcome
from resolverd.reports.folder.archive import unarchive
from resolverd.reports.folder.claim import store
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import read_if_report
from resolverd.resolver import notes
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.process.environment import inherited
from resolverd.util.process.tree import end_all_of, new_owner

_PATIENCE = 15


def cancel(found: Found, ledger: Ledger) -> None:
    """Ask whoever is running the report to stop. If nobody is, or once they have, it is ours to close."""
    if found.filed.report.status.finished:
        raise UsageError(f"{found.file}: it is {found.filed.report.status} already; there is nothing to cancel")
    request = ledger.state.cancel_request(found.key)
    ledger.state.folder(request.parent.name)
    with changing(found) as folder, contextlib.ExitStack() as cleanup:
        request.touch()
        cleanup.callback(request.unlink, missing_ok=True)
        journal = ClaimFile.take(folder, found.filed.report.digest, _PATIENCE)
        if journal is None:
            raise ResolverdError(f"{found.file}: its fix is landing, or it runs under another config; try `undo` later")
        with journal:
            if journal.record and journal.record.progress.owner:
                end_all_of(journal.record.progress.owner)
            filed = read_if_report(folder, found.filed.path)
            if filed is None or filed.report.digest != found.filed.report.digest:
                raise ResolverdError(f"{found.file}: it ended before it could be cancelled; see `resolverd show`")
            if not filed.report.status.finished:
                store(folder, filed, outcome.finished(filed.report, notes.cancelled(), time.time()))
            journal.discard()
    if not dismiss_agents_of(ledger.state, found.key):
        log.warning(
            "cloud-agent-left", cause="Cursor could not be told", effect="the next `run` or `once` with the key does"
        )


def undo(found: Found, ledger: Ledger) -> list[str]:
    """Returns the files put back."""
    records, root = FixStore(ledger.state, found.key), found.repo.path
    edits = [edit.reversed() for edit in records.landing()]
    if not edits:
        raise ResolverdError(f"{found.file}: no fix of ours is landed for it, so there is nothing to undo")
    with changing(found) as folder:
        lock = folder.lock_checkout(_PATIENCE)
        if lock is None:
            raise ResolverdError(f"{root}: resolverd is at work in this checkout; try again when it is done")
        with contextlib.closing(lock):
            landing_journal.take_back(root)
            needed = [edit for edit in edits if not file_equals(root, edit.path, edit.after)]
            try:
                if edited := [edit.path for edit in needed if not file_equals(root, edit.path, edit.before)]:
                    raise EditedError(name_some(edited))
                with landing_journal.provisionally(root, needed):
                    pass
            except EditedError as error:
                raise ResolverdError(
                    f"{root}: {error} changed after the fix landed; nothing was undone, so revert it by hand"
                ) from None
            _reopen(folder, found)
            records.forget_landing()
            ledger.history.finish(found.key, notes.undone(), time.time())
            _rebuild(found, ledger)
    return [edit.path for edit in edits]


def _reopen(folder: Folder, found: Found) -> None:
    """The retry no longer works, so the report cannot stay resolved."""
    fields = outcome.finished(found.filed.report, notes.undone(), time.time())
    (unarchive if found.filed.archived else store)(folder, found.filed, fields)


def _rebuild(found: Found, ledger: Ledger) -> None:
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
        # A build that the fix mended is broken again, as asked; that is worth knowing, but no failure of the undo.
        log.warning("rebuild-failed", cause=setback.why, log=log_file)
