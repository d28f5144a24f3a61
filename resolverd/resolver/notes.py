"""The words that a waiter prints. They open with its next step."""

import re
import shlex
from collections.abc import Sequence
from textwrap import indent

from resolverd.config.repos import Repo
from resolverd.redact import redact
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.progress import Tried
from resolverd.reports.report import Report
from resolverd.resolver.plan import RESTART
from resolverd.resolver.runners.base import Done
from resolverd.state.ledger.history import HistoryEntry
from resolverd.util.text import one_line, plural

WORKING = "Wait: resolverd is working on this."
_MCP_NAME = re.compile(r"mcp__(\w[\w-]{0,60}?)__|mcp_([A-Za-z0-9][\w-]{0,80})")


def resolved(repo: Repo, report: Report, playbook: str, done: Done, tried: Sequence[Tried]) -> Outcome:
    step, server = "Retry.", _mcp_server(repo, report)
    if server and done.changed_code:
        step = f"{RESTART} {server}, then retry: until then it runs the old code."
    elif server:
        step += f" If it fails as before, restart the MCP server {server}, which may hold the old state, and retry."
    accounts = filter(None, [step, *(each.why for each in tried if each.mended), done.account])
    return Outcome(notes=redact("\n".join(accounts)), playbook=playbook, proof=done.proof)


def shared(earlier: HistoryEntry) -> Outcome:
    step, _, rest = (earlier.notes or "").partition("\n")
    return Outcome(
        notes=f"{step}\nThis is the same error as {earlier.error_id} ({earlier.key[:8]}), and has its answer:\n{rest}",
        reason=Reason(earlier.reason) if earlier.reason else None,
        playbook=earlier.playbook,
        proof=Proof(earlier.proof) if earlier.proof else None,
        duplicate_of=earlier.key,
    )


def unresolved(repo: Repo, tried: Sequence[Tried], setup_hash: str) -> Outcome:
    if not repo.trusted:
        notes = (
            "Fetch a person: resolverd runs nothing in a repo that it does not trust.\n"
            f"If this one is safe, run: resolverd trust {shlex.quote(str(repo.path))}\n"
            "The report is then taken up again by itself."
        )
        return Outcome(notes=notes, reason=Reason.UNTRUSTED, setup_hash=setup_hash)
    failures = [each for each in reversed(tried) if each.reason]
    # A last word counts most; then a fixer that will be back; then what we really tried, over what we could not.
    telling = max(failures, key=lambda each: (each.final, each.paused, each.reason != Reason.UNAVAILABLE), default=None)
    reason = Reason(telling.reason or "") if telling else Reason.NO_PLAYBOOK
    opening = _OPENINGS[reason] if tried else "Skip this step, or fetch a person: no playbook matches this error."
    lines = [opening, *map(_account, tried), *(f"- Not loaded: {why}" for why in repo.refused_playbooks)]
    return Outcome(
        notes=redact("\n".join(lines)),
        reason=reason,
        playbook=telling.playbook if telling else None,
        proof=Proof(telling.proof) if telling and telling.proof else None,
        setup_hash=setup_hash,
        paused=tuple(each for each in reversed(failures) if not each.paused) if telling and telling.paused else None,
    )


def cancelled() -> Outcome:
    return Outcome(notes="Skip this step: a person cancelled the work on this error.", reason=Reason.CANCELLED)


def undone() -> Outcome:
    return Outcome(notes="Fetch a person: the fix was taken back with `resolverd undo`.", reason=Reason.CANCELLED)


def given_up(interruptions: int, tried: Sequence[Tried]) -> Outcome:
    opening = (
        f"Fetch a person: resolverd was killed {plural(interruptions, 'time')} while working on this (max_attempts), "
        "so a playbook may be the cause. `resolverd retry` starts it afresh."
    )
    return Outcome(notes=redact("\n".join([opening, *map(_account, tried)])), reason=Reason.NOT_FIXED)


def queued(playbook: str) -> str:
    return f"Wait: resolverd will try the playbook {playbook} next, as soon as a worker is free."


def waiting(playbook: str, why: str) -> str:
    return f"Wait: the playbook {playbook} will be run again shortly ({one_line(why)})."


_OPENINGS = {
    Reason.NOT_FIXED: "Fetch a person: resolverd tried, and could not fix this. A retry would fail again.",
    Reason.UNPROVEN: "Fetch a person: there is a change that may fix this, but resolverd could not prove it.",
    Reason.NOT_A_BUG: "Skip this step, or change the call: this is not a bug in the repo, so a retry would fail again.",
    Reason.AWAITING_REVIEW: "Fetch a person: a proven fix awaits review. A retry works once it is in the checkout.",
    Reason.CANCELLED: "Skip this step, or fetch a person: the fix for this error was turned down.",
    Reason.NO_PLAYBOOK: "Skip this step, or fetch a person: every playbook declined this error.",
    Reason.UNAVAILABLE: "Skip this step for now, or fetch a person: what could fix this is not available.",
}


_VERBS: dict[str | None, str] = {
    None: " declined",
    Reason.UNAVAILABLE: " was unavailable",
    Reason.AWAITING_REVIEW: "",
    Reason.NOT_A_BUG: "",
    Reason.CANCELLED: "",
}


def _mcp_server(repo: Repo, report: Report) -> str | None:
    """In mcp_google_calendar_list nothing shows where the server's name ends, so the shortest mention is taken."""
    found = [match for text in (report.command, *report.affected_modules) if (match := _MCP_NAME.match(text))]
    if not found:
        return one_line(repo.path.name) if re.search(r"\bMCP\b", report.message) else None
    name = min((match[1] or match[2] for match in found), key=len)
    if name.replace("-", "_").startswith(repo.path.name.replace("-", "_")):
        return repo.path.name
    return name.partition("_")[0] if len(found) == 1 and found[0][2] and report.command.endswith(name) else name


def _account(tried: Tried) -> str:
    verb = _VERBS.get(tried.reason, " failed")
    line = f"- {tried.why}" if tried.mended else f"- {tried.playbook}{verb}: {tried.why}"
    return f"{line}\n{indent(tried.output, '    ')}" if tried.output else line
