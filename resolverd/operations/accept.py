"""Lands a change that was left to a person. Unless it holds in the checkout, nothing changes."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace

from resolverd.config.playbook import Playbook, PlaybookMatch
from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.checks.lock import ChecksLock
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.edits import EditedError
from resolverd.fixes.landing.kept import kept_change
from resolverd.fixes.landing.merge import edits_for
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.fixes.landing.review_branches import is_on_review_branch
from resolverd.operations.find import FoundReport
from resolverd.redact import secrets_in
from resolverd.reports.folder.files import open_folder
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.report import Report, short_key
from resolverd.resolver import outcomes
from resolverd.resolver.attempt import fields_for_commands, variables_for_commands
from resolverd.resolver.plan import make_plan
from resolverd.resolver.results import Done
from resolverd.resolver.runners.code_change.apply import rebuild_without, what_changed
from resolverd.resolver.runners.code_change.context import FixContext, resolved_by
from resolverd.resolver.runners.code_change.recheck import DisturbedError, recheck
from resolverd.resolver.runners.steps import sentences
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.locks import OwnedLock
from resolverd.util.process.environment import inherited
from resolverd.util.process.tree import new_owner
from resolverd.util.text import last_lines


def fix_to_accept(report: Report, store: FixStore) -> Fix | None:
    """Returns the change that the report's outcome speaks of, if that was kept and is not in the checkout."""
    if report.reason == Reason.AWAITING_REVIEW:
        return store.fix()
    return store.unproven(str(report.resolver.get("playbook"))) if report.reason == Reason.UNPROVEN else None


def land_accepted(found: FoundReport, fix: Fix, lock: OwnedLock, ledger: Ledger) -> Outcome:
    """The caller holds the checkout's lock and the report's claim, and stores the outcome."""
    root, word, detail = found.repo.path, "not accepted", ""
    if not found.repo.trusted:
        raise ResolverdError(f"{root}: not trusted, so its checks cannot run", "run `resolverd trust` on it")
    if is_on_review_branch(root):
        raise ResolverdError(f"{root}: a fix's own branch is checked out", "switch back to yours, and accept it there")
    try:
        with _open_context(found, fix, lock, ledger) as context:
            if operation := context.checkout.operation_under_way():
                raise ResolverdError(f"{root}: a {operation} is under way", "finish it first")
            ledger.attempts.record_sandbox(found.key, context.checkout.sandbox_name)
            done = _land(context, fix, kept_change(fix, context.store, context.checkout))
        word, detail = done.word, done.why
    except DisturbedError as why:
        raise ResolverdError(f"{root}: the fix was taken back, because {why}", "accept it again") from None
    finally:
        ledger.attempts.end(found.key, word, detail)
    return replace(outcomes.resolved(found.repo, found.filed.report, fix.playbook, done, ()), decision="accepted")


def _land(context: FixContext, fix: Fix, change: Change) -> Done:
    root, short = context.repo.path, short_key(context.store.key)
    with contextlib.ExitStack() as landing:
        landing.enter_context(context.shell.checks_lock())
        try:
            edits = edits_for(change)
            head = landing.enter_context(journal.applying(root, edits))
        except EditedError as conflict:
            raise ResolverdError(
                f"{root}: the change conflicts with {name_some([str(conflict)])} as it is now, so nothing was changed",
                f"merge it by hand, or have it made again with `resolverd retry {short}`",
            ) from None
        checked = recheck(context, fix, change)
        if checked.failure or checked.put_back:
            why = f"`after_land` would overwrite uncommitted work: {name_some(checked.put_back)}"
            why = f"with the change, {checked.failure.why}" if checked.failure else why
            is_back = bool(edits) and journal.roll_back(root)
            notes = rebuild_without(context, fix, edits, checked) if is_back else checked.notes
            error = ResolverdError(sentences(f"{root}: {why}{', so it was taken back' * is_back}", *notes))
            error.details = last_lines(checked.failure.output).splitlines() if checked.failure else []
            raise error
        context.store.save_fix(replace(fix, paths=list(change.differences)))
        if edits:
            context.store.save_landing(edits, head)
    label = "A person accepted it, though it is unproven." if fix.proof == Proof.NONE else "A person accepted it."
    undo = f"To take it back: resolverd undo {short}" if edits else ""
    what = what_changed(context, change) if edits else "It was in the checkout already."
    return resolved_by(context, fix, f"{label} {what}", *checked.notes, undo, is_focused=checked.is_focused)


@contextlib.contextmanager
def _open_context(found: FoundReport, fix: Fix, lock: OwnedLock, ledger: Ledger) -> Iterator[FixContext]:
    """Begins an attempt of the fix's playbook, which may have been removed or turned off since."""
    repo, report, owner, stop = found.repo, found.filed.report, new_owner(), threading.Event()
    matches = (each for each in make_plan(repo, report).matches if each.playbook.name == fix.playbook)
    matched = next(matches, PlaybookMatch(Playbook.model_construct(name=fix.playbook), {}))
    log_file = ledger.attempts.begin(found.key, repo.path, report.error_id, fix.playbook)
    folder = open_folder(repo.report_folder, repo.path)
    assert folder
    with (
        folder,
        ledger.state.scratch(found.key) as scratch,
        contextlib.closing(AttemptLog(log_file, secrets_in(inherited(repo.settings.pass_env)))) as log,
    ):
        shell = Shell(
            cwd=repo.path,
            env=variables_for_commands(
                repo, report, fields_for_commands(report, "", log.secrets), matched, scratch, log
            ),
            owner=owner,
            log=log,
            stop=stop,
            notes_file=scratch / "notes",
            checks_lock=ChecksLock(repo, folder, owner, stop, contextlib.nullcontext).held,
        )
        # If we are killed, whoever takes the lock next ends our commands.
        lock.record_owner(owner)
        try:
            yield FixContext.open(repo, report, matched.playbook, shell, ledger.state, found.key, scratch)
        finally:
            lock.record_owner(0)
