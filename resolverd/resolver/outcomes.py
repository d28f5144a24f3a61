"""Chooses a report's outcome, and the parts of its notes. `reports/notes.py` turns those into text."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from resolverd.config.builtin_playbooks import EARLIER_FIX
from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.reports.fix_stage import HasFix
from resolverd.reports.notes import SAME_ERROR, NextStep, Notes
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import Report, short_key
from resolverd.resolver.plan import Plan
from resolverd.resolver.results import Done
from resolverd.resolver.useful_no import as_item, useful_no
from resolverd.state.known_answers import answers_in_short, describe_recurrence
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line, plural

_MCP_NAME = re.compile(r"mcp__(\w[\w-]{0,60}?)__|mcp_([A-Za-z0-9][\w-]{0,80})")


def resolved(repo: Repo, report: Report, playbook: str, done: Done, tried: Sequence[Tried]) -> Outcome:
    server = _mcp_server(repo, report)
    step = NextStep.RETRY if not server else NextStep.RESTART if done.changed_code else NextStep.RETRY_OR_RESTART
    what = (*(each.why for each in tried if each.mended), done.what)
    notes = Notes(step, server=server, done=what, proof=done.evidence, footnotes=done.footnotes)
    return Outcome(notes=notes, playbook=playbook, proof=done.proof)


def shared(earlier: HistoryEntry) -> Outcome:
    """Returns the outcome of an earlier report, for a duplicate of it."""
    first_line, _, rest = (earlier.notes or "").partition("\n")
    text = f"{first_line}\n{SAME_ERROR}{earlier.error_id} ({short_key(earlier.key)}), and has its answer:\n{rest}"
    return Outcome(
        notes=Notes(NextStep.parse(earlier.next_step), verbatim=text),
        reason=Reason(earlier.reason) if earlier.reason else None,
        playbook=earlier.playbook,
        proof=Proof(earlier.proof) if earlier.proof else None,
        duplicate_of=earlier.key,
    )


def unresolved(repo: Repo, report: Report, tried: Sequence[Tried], setup_hash: str) -> Outcome:
    if not repo.trusted:
        cause = "resolverd runs nothing in a repo that it does not trust."
        remedy = f"If this one is safe, run: resolverd trust {shlex.quote(str(repo.path))}\n"
        remedy += "The report is then taken up again by itself."
        notes = Notes(NextStep.FETCH_PERSON, cause, remedy=remedy)
        return Outcome(notes=notes, reason=Reason.UNTRUSTED, setup_hash=setup_hash)
    failures = [each for each in reversed(tried) if each.reason]
    # The reason to report is a final failure's, then a paused fixer's, then any other than `unavailable`.
    chosen = max(failures, key=lambda each: (each.final, each.paused, each.reason != Reason.UNAVAILABLE), default=None)
    reason = Reason(chosen.reason or "") if chosen else Reason.NO_PLAYBOOK
    return Outcome(
        notes=useful_no(repo, report, tried, chosen),
        reason=reason,
        playbook=chosen.playbook if chosen else None,
        proof=Proof(chosen.proof) if chosen and chosen.proof else None,
        doubts=chosen.doubts if chosen else (),
        setup_hash=setup_hash,
        paused=tuple(each for each in reversed(failures) if not each.paused) if chosen and chosen.paused else None,
    )


def cancelled() -> Outcome:
    notes = Notes(NextStep.SKIP, "a person cancelled the work on this error.")
    return Outcome(notes=notes, reason=Reason.CANCELLED, decision="cancelled")


def with_kept_fix(outcome: Outcome, progress: Progress | None, state: StateDir, key: str) -> Outcome:
    """Adds to the notes where the fix is, if the work ends with one proven but not landed."""
    if not progress or not isinstance(progress.stage, HasFix):
        return outcome
    # It brings in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore

    return replace(outcome, notes=replace(outcome.notes, footnotes=FixStore(state, key).where_kept()))


def undone() -> Outcome:
    notes = Notes(NextStep.FETCH_PERSON, "the fix was taken back with `resolverd undo`.")
    return Outcome(notes=notes, reason=Reason.CANCELLED, decision="undone")


def fix_is_gone() -> Outcome:
    notes = Notes(NextStep.FETCH_PERSON, "somebody took the fix out of the checkout, as `resolverd undo` found.")
    return Outcome(notes=notes, reason=Reason.CANCELLED, decision="undone")


def given_up(progress: Progress, setup_hash: str) -> Outcome:
    times, tried = plural(progress.interruptions, "time"), list(map(as_item, progress.tried))
    cause = f"resolverd was killed {times} while working on this (max_attempts), so a playbook may be the cause."
    if progress.mishap:
        cause = f"the work on this was interrupted {times} (max_attempts), last because {progress.mishap}."
    notes = Notes(NextStep.FETCH_PERSON, f"{cause} `resolverd retry` starts it afresh.", tried=tried)
    # Mishaps say nothing about the error, so that outcome is no answer to its duplicates.
    return Outcome(
        notes=notes, reason=Reason.UNAVAILABLE if progress.mishap else Reason.NOT_FIXED, setup_hash=setup_hash
    )


def with_history(outcome: Outcome, plan: Plan, report: Report, ledger: Ledger, key: str) -> Outcome:
    """Adds to the notes that the error has come back and, for a failure, how others like it were resolved."""
    is_reminder = outcome.playbook == EARLIER_FIX.name and not outcome.reason
    regressed = None if is_reminder else plan.recurs
    wants_answers = outcome.reason not in (None, Reason.UNTRUSTED, Reason.CANCELLED) and not outcome.duplicate_of
    notes = replace(
        outcome.notes,
        regression=describe_recurrence(regressed) if regressed else "",
        known_answers=answers_in_short(ledger, report, key) if wants_answers else (),
    )
    if outcome.duplicate_of and outcome.reason is Reason.AWAITING_REVIEW:
        outcome = replace(outcome, doubts=_doubts_of(ledger.state, outcome.duplicate_of))
    return replace(outcome, notes=notes, regression_of=regressed.key if regressed else None)


def _doubts_of(state: StateDir, key: str) -> tuple[str, ...]:
    from resolverd.fixes.landing.records import FixStore

    with contextlib.suppress(ResolverdError):  # The notes have them too.
        if fix := FixStore(state, key).fix():
            return tuple(fix.doubts)
    return ()


def queued(playbook: str) -> Notes:
    return Notes(NextStep.WAIT, f"resolverd will try the playbook {playbook} next, as soon as a worker is free.")


def postponed(playbook: str, why: str) -> Notes:
    return Notes(NextStep.WAIT, f"the playbook {playbook} will be run again shortly ({one_line(why)}).")


def _mcp_server(repo: Repo, report: Report) -> str:
    """Returns the name of the MCP server that the report is about, or nothing."""
    found = [match for text in (report.command, *report.affected_modules) if (match := _MCP_NAME.match(text))]
    if not found:
        return one_line(repo.path.name) if re.search(r"\bMCP\b", report.message) else ""
    # In mcp_google_calendar_list nothing shows where the server's name ends, so the shortest mention is taken.
    name = min((match[1] or match[2] for match in found), key=len)
    if name.replace("-", "_").startswith(repo.path.name.replace("-", "_")):
        return repo.path.name
    return name.partition("_")[0] if len(found) == 1 and found[0][2] and report.command.endswith(name) else name
