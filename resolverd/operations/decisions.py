"""What a person can decide about a report, alike on the command line and the page. Each covers its duplicates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from resolverd.daemon.deleted_reviews import deleted_reviews, restore
from resolverd.errors import ResolverdError, UsageError
from resolverd.fixes.change import name_some
from resolverd.fixes.checks.discover import permitted_command
from resolverd.fixes.landing.records import Fix, FixStore, Rejection
from resolverd.fixes.landing.review_branches import remove_branches
from resolverd.fixes.remote.pulls import Pulls
from resolverd.operations import dismissal, report_actions
from resolverd.operations.accept import fix_to_accept, land_accepted
from resolverd.operations.find import FoundReport, claim_on, reports_in
from resolverd.operations.find_fix import fix_of, require_fix, why_no_undo
from resolverd.operations.report_editor import ReportEditor, editing
from resolverd.operations.same_error import duplicates_of, edit_each, finish, finish_each, open_reports_in
from resolverd.operations.undo import checkout_locked, undo
from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.reports.fix_stage import HasFix
from resolverd.reports.notes import NextStep, Notes
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.report import Status, report_key, short_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line, plural

# By action, what a report records once it is done.
_DECISIONS = {
    "accept": "accepted",
    "reject": "rejected",
    "dismiss": "dismissed",
    "cancel": "cancelled",
    "undo": "undone",
}
ACTIONS = ("accept", "reject", "dismiss", "retry", "cancel", "undo")
# Enough for another person's decision, or for the daemon to confirm a merge.
_CLAIM_SECONDS = 15
_BUSY = "resolverd is working on it now; try again when it has finished"
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Decided:
    # For the person.
    message: str
    # Of the reports that changed, duplicates included. None did if this had been decided already.
    keys: Sequence[str] = ()


def decide(action: str, found: FoundReport, ledger: Ledger, *, reason: str = "") -> Decided:
    """Raises ResolverdError if it cannot be done. Deciding the same again is harmless."""
    try:
        return _decide(action, found, ledger, reason)
    except ResolverdError:
        # Whether this is a repeat is known only now: the first may have been under way when this one began.
        now = next((each for each in reports_in(found.repo) if each.key == found.key), None)
        if now and _is_done(action, now):
            return Decided(f"{short_key(found.key)} is {_DECISIONS.get(action, 'pending')} already.")
        raise


def obstacles(found: FoundReport, ledger: Ledger) -> dict[str, str]:
    """Returns, for each action that cannot work on the report now, why not. It changes nothing, and is quick."""
    report, has_change = found.filed.report, change_of(found, ledger)[1] is not None
    is_open = "it has not ended yet"
    no_change = "there is no change for it that awaits a decision"
    why = {
        "accept": no_change if not has_change else "" if found.repo.trusted else "its repo is not trusted",
        "reject": "" if has_change else no_change,
        "dismiss": dismissal.why_not(report.status, report.reason),
        "retry": "" if report.status.finished else is_open,
        "cancel": "it has ended" if report.status.finished else "its fix is landing" if _is_landing(found) else "",
        "undo": "" if fix_of(found, ledger) else why_no_undo(found),
    }
    return {action: text for action, text in why.items() if text}


def change_of(found: FoundReport, ledger: Ledger) -> tuple[FixStore, Fix | None]:
    """Returns the change that awaits a decision, if any, and where it is stored: under the report, or its leader."""
    # The ledger says whose duplicate it is, since anybody can write that in a report.
    report, entry = found.filed.report, ledger.history.of(found.key)
    leader = ledger.history.of(entry.duplicate_of) if entry else None
    store = FixStore(ledger.state, leader.key if leader else found.key)
    is_waiting = report.status is Status.FAILED and (not leader or leader.reason == report.reason)
    return store, fix_to_accept(report, store) if is_waiting else None


def _decide(action: str, found: FoundReport, ledger: Ledger, reason: str) -> Decided:
    short = short_key(found.key)
    match action:
        case "accept":
            return _accept(_require_change(found, ledger), ledger)
        case "reject":
            return _reject(_require_change(found, ledger), ledger, reason)
        case "dismiss":
            _, *duplicates = dismissal.covered(found)
            with editing(found, timeout=_CLAIM_SECONDS, if_busy=_BUSY) as editor:
                finish(_unchanged(editor, found), found, dismissal.DISMISSED, ledger)
            keys = [found.key, *dismissal.dismiss_each(duplicates, ledger)]
            return Decided(f"Dismissed {_named(keys)}.", keys)
        case "retry":
            if not found.filed.report.status.finished:
                raise ResolverdError(f"{short} has not ended yet")
            keys = report_actions.retry(found, ledger)
            return Decided(f"Made {_named(keys)} pending again.", keys)
        case "cancel":
            if _is_landing(found):
                raise ResolverdError(f"{short} cannot be cancelled: its fix is landing", "undo that when it is done")
            keys = report_actions.cancel(found, ledger)
            return Decided(f"Cancelled {_named(keys)}.", keys)
    undone = undo(require_fix(found, ledger), ledger)
    return Decided(f"Took the fix back out of {name_some(undone.paths)}.", undone.failed)


def _accept(found: FoundReport, ledger: Ledger) -> Decided:
    with checkout_locked(found.repo) as lock:
        with editing(found, timeout=_CLAIM_SECONDS, if_busy=_BUSY) as editor:
            fix = fix_to_accept(_unchanged(editor, found).report, FixStore(ledger.state, found.key))
            assert fix
            result = land_accepted(found, fix, lock, ledger)
            # As after any landing, a duplicate that is busy or out of sight now gets this answer, not a fixer.
            entry = ledger.history.of(found.key)
            finish(editor, found, result, ledger, entry.particulars if entry else None)
        # One with another command that may be run is left to the daemon, which runs it.
        command, duplicates = permitted_command(found.filed.report.reproduce, found.repo), duplicates_of(found)
        alike = [
            each for each in duplicates if permitted_command(each.filed.report.reproduce, found.repo) in (None, command)
        ]
        keys = [found.key, *finish_each(alike, replace(result, duplicate_of=found.key), ledger)]
        others = (each for each in duplicates if each not in alike)
        edit_each(others, lambda editor, _: editor.write(outcome.released(editor.report)))
    how = "The change is unproven. It is" if fix.proof == Proof.NONE else "The fix is"
    # If it was there already, we made no edit that could be undone.
    way_back = f"; `resolverd undo {short_key(found.key)}` takes it back" if fix_of(found, ledger) else " already"
    said = f"Accepted {_named(keys)}. {how} in your working tree{way_back}."
    return Decided(" ".join([said, *_remove_branches(found, ledger)]), keys)


def _reject(found: FoundReport, ledger: Ledger, reason: str) -> Decided:
    if not (reason := one_line(redact(reason), _LONGEST_REASON)):
        raise UsageError("the reason is empty; say what is wrong with the fix, for the next fixer to read")
    notes = Notes(NextStep.FETCH_PERSON, f"a person rejected the fix for this error: {reason}")
    result, store = (
        Outcome(notes=notes, reason=Reason.CANCELLED, decision="rejected"),
        FixStore(ledger.state, found.key),
    )
    with editing(found, timeout=_CLAIM_SECONDS, if_busy=_BUSY) as editor:
        _unchanged(editor, found)
        store.add_rejection(Rejection(reason=reason, diff=store.diff() or ""))
        # These first: once their leader has no fix, the daemon would give each a fixer.
        keys = [found.key, *finish_each(duplicates_of(found), replace(result, duplicate_of=found.key), ledger)]
        finish(editor, found, result, ledger)
    said = f"Rejected the fix for {_named(keys)}. The next fixer of this error is told why."
    return Decided(" ".join([said, *_remove_branches(found, ledger)]), keys)


def _require_change(found: FoundReport, ledger: Ledger) -> FoundReport:
    """Returns the report that the change was made for. It is filed again if it was deleted, as by `git clean`."""
    (store, fix), repo, report = change_of(found, ledger), found.repo, found.filed.report
    if fix and store.key == found.key:
        return found
    for copy in deleted_reviews(repo) if fix else ():
        if report_key(repo.path, copy.report.digest) == store.key:
            restore(copy, repo)
    if fix and (leader := next((each for each in open_reports_in(repo) if each.key == store.key), None)):
        return _require_change(leader, ledger)
    state = f"{report.status} ({one_line(report.reason, 40)})" if report.reason else report.status
    raise ResolverdError(
        f"{short_key(found.key)} is {state}, with no change that awaits a decision", "see `resolverd show`"
    )


def _remove_branches(found: FoundReport, ledger: Ledger) -> list[str]:
    """Returns a sentence for each that stays. The decision stands whatever git says."""
    if Pulls(ledger.state).of(found.repo.path, found.filed.report):
        return ["Its pull request is left open, with a comment that says so."]
    try:
        return [f"The branch {name} stays, since {why}." for name, why in remove_branches(found.repo.path, found.key)]
    except ResolverdError as error:
        return [f"Its branch could not be removed: {error}"]


def _unchanged(editor: ReportEditor, found: FoundReport) -> ReportEditor:
    """Refuses to decide on a report that has ended again since it was read, perhaps with another change."""
    if editor.report.fields != found.filed.report.fields:
        raise ResolverdError(f"{short_key(found.key)} changed just now", "look at it again with `resolverd show`")
    return editor


def _is_done(action: str, found: FoundReport) -> bool:
    report = found.filed.report
    if action == "retry":
        return not report.status.finished
    return report.resolver.get("decision") == _DECISIONS[action]


def _is_landing(found: FoundReport) -> bool:
    claim = claim_on(found)
    return bool(claim and claim.held and claim.record and isinstance(claim.record.progress.stage, HasFix))


def _named(keys: Sequence[str]) -> str:
    return short_key(keys[0]) + (f" and {plural(len(keys) - 1, 'duplicate')}" if keys[1:] else "")
