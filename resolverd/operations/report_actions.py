"""Retries a report, marks it resolved, or cancels it. Each returns the keys that it covered, its own first."""

import contextlib
import functools
import getpass
import time
from dataclasses import replace

from resolverd import log
from resolverd.errors import ResolverdError, UsageError
from resolverd.fixes.remote.poller import dismiss_agents_of
from resolverd.operations.find import FoundReport
from resolverd.operations.report_editor import ReportEditor, editing
from resolverd.operations.same_error import duplicates_of, edit_each, finish, finish_each
from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.reports.notes import Notes
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.report import Status
from resolverd.resolver import outcomes
from resolverd.state.ledger.ledger import Ledger

_CANCEL_TIMEOUT = 15


def retry(found: FoundReport, ledger: Ledger) -> list[str]:
    """Makes the report pending, and forgets its attempts and interruptions."""
    # Whoever asks has likely just repaired the login.
    ledger.budget.end_pauses()
    ledger.state.cancel_request(found.key).unlink(missing_ok=True)
    with editing(found, timeout=1, if_busy="resolverd is working on it now; retry once it has finished") as editor:
        # Before the report is pending, or after a kill a daemon could give it the old outcome again.
        ledger.history.record_seen(found.repo.path, editor.report, None, found.filed.filed_at)
        ledger.history.reopen(found.key)
        editor.write(outcome.reopened(editor.report))

    def follow(editor: ReportEditor, follower: FoundReport) -> None:
        ledger.history.follow_retry(follower.key)
        editor.write(outcome.reopened(editor.report))

    # They are not retried themselves, but wait for its outcome.
    return [found.key, *edit_each((each for each in duplicates_of(found) if _follows(each, found)), follow)]


def _follows(duplicate: FoundReport, retried: FoundReport) -> bool:
    report = duplicate.filed.report
    if _leader_of(duplicate) == retried.key or report.reason in outcome.UNTRIED:
        return True
    # Another report's change still awaits its decision.
    has_change = report.reason in (Reason.AWAITING_REVIEW, Reason.UNPROVEN)
    return _leader_of(duplicate) == _leader_of(retried) and not has_change


def _leader_of(found: FoundReport) -> object:
    return found.filed.report.resolver.get("duplicate_of") or found.key


def mark_resolved(found: FoundReport, notes: str, ledger: Ledger) -> list[str]:
    """Resolves the report with these notes. A running attempt finds it finished, and gives way."""
    if not notes.strip():
        raise UsageError("--notes is empty; say what the reporter should do next")
    by_hand = Outcome(notes=Notes(None, verbatim=redact(notes)), by=_user())
    with editing(found, timeout=0.1, if_busy=None) as editor:
        if editor.report.status is Status.RESOLVED:
            raise UsageError(f"{found.file}: it is resolved already; `resolverd retry` reopens it")
        if editor.report.status is Status.FAILED:  # Or the timeline would lose a failure that only the file has.
            ledger.history.record_seen(found.repo.path, editor.report, None, found.filed.filed_at)
        editor.write(outcome.finished(editor.report, by_hand, time.time()))
    return [found.key, *finish_each(duplicates_of(found), replace(by_hand, duplicate_of=found.key), ledger)]


def cancel(found: FoundReport, ledger: Ledger) -> list[str]:
    """Asks whoever is running the report to stop, then fails it as cancelled."""
    if found.filed.report.status.finished:
        raise UsageError(f"{found.file}: it is {found.filed.report.status} already; there is nothing to cancel")
    request = ledger.state.cancel_request(found.key)
    ledger.state.folder(request.parent.name)
    with contextlib.ExitStack() as cleanup:
        request.touch()
        cleanup.callback(request.unlink, missing_ok=True)
        refusal = "its fix is landing, or it runs under another config; try `undo` later"
        with editing(found, timeout=_CANCEL_TIMEOUT, if_busy=refusal) as editor:
            if not editor.report.status.finished:
                ended = outcomes.with_kept_fix(outcomes.cancelled(), editor.progress, ledger.state, found.key)
                finish(editor, found, ended, ledger)
            elif editor.report.reason != Reason.CANCELLED:
                raise ResolverdError(f"{found.file}: it ended before it could be cancelled; see `resolverd show`")
    waiting = (each for each in duplicates_of(found) if not each.filed.report.status.finished)
    keys = [found.key, *finish_each(waiting, replace(outcomes.cancelled(), duplicate_of=found.key), ledger)]
    log_once = functools.cache(lambda problem: log.error("problem", error=problem))
    if not dismiss_agents_of(ledger.state, found.key, log_once):
        log.warning(
            "cloud-agent-left", cause="Cursor could not be told", effect="the next `run` or `once` with the key does"
        )
    # It brings asyncio, which the other commands can start without.
    from resolverd.fixes.workers.watch import dismiss_jobs_of

    if not dismiss_jobs_of(ledger.state, found.key, log_once):
        log.warning("job-left", cause="the Temporal server could not be told", effect="the next `run` or `once` does")
    return keys


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "a person"
