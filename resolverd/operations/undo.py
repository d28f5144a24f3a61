"""Takes a landed fix back out of the checkout, and fails every report that it answered."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from resolverd import log
from resolverd.config.builtin_playbooks import EARLIER_FIX
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, SandboxError
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.after_land import CheckFailure, rebuild
from resolverd.fixes.landing.edits import EditedError
from resolverd.fixes.landing.in_git import head_at
from resolverd.fixes.landing.live import LiveCheckout
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.landing.take_back import edited_since, edits_to_undo
from resolverd.operations.find import reports_in
from resolverd.operations.find_fix import LandedFix
from resolverd.operations.report_editor import claimed, repair_index
from resolverd.redact import secrets_in
from resolverd.reports import outcome
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.folder.directories import lock_checkout_of
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Report, short_key
from resolverd.resolver import outcomes
from resolverd.resolver.recovery import recover_checkout
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.state.ledger.attempts import UNDO
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.locks import OwnedLock
from resolverd.util.process.environment import inherited
from resolverd.util.process.tree import new_owner

_LOCK_TIMEOUT = 15
# A worker that only passes an answer on is done well within this, and one that makes a fix has not taken ours.
_ANSWER_TIMEOUT = 2


@dataclass(frozen=True, slots=True)
class Undone:
    # The files that were put back.
    paths: list[str]
    # The keys of the reports that the fix no longer answers.
    failed: list[str]


def undo(fix: LandedFix, ledger: Ledger) -> Undone:
    """Reverts the fix. Raises unless it put a file back, though a fix that is gone still fails its reports."""
    root, records = fix.repo.path, FixStore(ledger.state, fix.key)
    with checkout_locked(fix.repo), contextlib.ExitStack() as held:
        held.callback(repair_index, fix.repo)
        # Looked for under the lock, since a worker may have been moving it.
        own = next((each for each in reports_in(fix.repo) if each.key == fix.key), None)
        refusal = "resolverd is working on it now; try again when it is done"
        editor = held.enter_context(claimed(own, timeout=_LOCK_TIMEOUT, if_busy=refusal)) if own else None
        if not (landed := records.landing()):
            raise ResolverdError(f"{root}: the fix was taken back just now, so there is nothing to undo")
        edits = edits_to_undo(root, landed, records.landed_on() or head_at(root, records.landed_at()))
        try:
            with journal.applying(root, edits):
                pass
        except EditedError as error:
            raise edited_since(root, [str(error)]) from None
        result = outcomes.undone() if edits else outcomes.fix_is_gone()
        if editor:
            editor.write(outcome.finished(editor.report, result, time.time()))
        ledger.history.finish(fix.key, result, time.time())
        failed = [*([fix.key] if own else []), *_fail_answered(fix, ledger, result, records.landed_at())]
        if not edits:
            raise ResolverdError(
                f"{root}: the fix is no longer in the checkout, so there was nothing to undo",
                f"{short_key(fix.key)} and its duplicates now count as failed, and `resolverd retry` starts one afresh",
            )
        # Last, so that after a kill a second `undo` finishes the work.
        records.forget_landing()
        _rebuild(fix, ledger)
    return Undone([edit.path for edit in edits], failed)


@contextlib.contextmanager
def checkout_locked(repo: Repo) -> Iterator[OwnedLock]:
    lock = lock_checkout_of(repo.path, _LOCK_TIMEOUT)
    if lock is None:
        raise ResolverdError(f"{repo.path}: resolverd is at work in this checkout; try again when it is done")
    with contextlib.closing(lock):
        recover_checkout(repo, lock)
        yield lock


def _fail_answered(fix: LandedFix, ledger: Ledger, result: Outcome, landed_at: float) -> list[str]:
    """Fails the other reports that the fix answered, and returns the keys of those that still have a file."""
    _await_answers(fix, ledger)
    answered, failed = ledger.history.answered_by(fix.key, EARLIER_FIX.name, landed_at), []
    result, leaders = replace(result, duplicate_of=fix.key), [fix.key, *answered]

    def is_answered(key: str, report: Report) -> bool:
        # By the file, which a person may have finished since, and which outlives a lost ledger.
        leader, playbook = report.resolver.get("duplicate_of"), report.resolver.get("playbook")
        return report.status.finished and (leader in leaders or (key in answered and playbook == EARLIER_FIX.name))

    for found in reports_in(fix.repo):
        if not is_answered(found.key, found.filed.report):
            answered.discard(found.key)
            continue
        try:
            with claimed(found, timeout=_ANSWER_TIMEOUT, if_busy="it is being worked on") as editor:
                if is_answered(found.key, editor.report):
                    editor.write(outcome.finished(editor.report, result, time.time()))
                    answered.add(found.key)
                    failed.append(found.key)
        except ResolverdError as error:
            log.warning("not-reopened", error_id=found.filed.report.error_id, cause=str(error))
    for key in answered:
        ledger.history.finish(key, result, time.time())
    return failed


def _await_answers(fix: LandedFix, ledger: Ledger) -> None:
    """Waits for any worker that read the fix's outcome before it was withdrawn, and is giving it to a duplicate."""
    if (entry := ledger.history.of(fix.key)) is None:
        return
    for found in reports_in(fix.repo):
        is_open = found.key != fix.key and not found.filed.archived
        if is_open and fingerprint(found.filed.report, fix.repo.path) == entry.fingerprint:
            with contextlib.suppress(ResolverdError), claimed(found, timeout=_ANSWER_TIMEOUT, if_busy="busy"):
                pass


def _rebuild(fix: LandedFix, ledger: Ledger) -> None:
    repo, env = fix.repo, inherited(fix.repo.settings.pass_env)
    log_file = ledger.attempts.begin(fix.key, repo.path, fix.error_id, UNDO)
    with (
        ledger.state.scratch(fix.key) as scratch,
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
        setback = None
        if repo.trusted:
            live = LiveCheckout.of(repo, ledger.state, scratch, shell)
            try:
                ledger.attempts.record_sandbox(fix.key, live.sandbox_name)
                with live.protected("`after_land`"):
                    setback = rebuild(live, repo, {})
            except SandboxError as error:
                setback = CheckFailure(str(error), "")
            for note in live.notes:
                log.warning("work-rewritten", cause=note)
    ledger.attempts.end(fix.key, "failed" if setback else "done", setback.why if setback else "")
    if setback:
        # A build that the fix repaired is broken again, as asked; that is worth knowing, but no failure of the undo.
        log.warning("rebuild-failed", cause=setback.why, log=log_file)
