"""The words that a waiter prints. They open with its next step."""

import re
import shlex
from collections.abc import Sequence
from textwrap import indent

from resolverd.outcome import Outcome, Reason
from resolverd.progress import Tried
from resolverd.redact import redact
from resolverd.report import Report
from resolverd.repos import Repo
from resolverd.runners.base import Done
from resolverd.text import one_line, plural

WORKING = "Wait: resolverd is working on this."
_MCP_TOOL = re.compile(r"\bmcp_")


def resolved(report: Report, playbook: str, done: Done) -> Outcome:
    step = "Retry."
    if any(_MCP_TOOL.match(text) for text in (report.command, *report.affected_modules)):
        step += " If it fails as before, restart the MCP server, which may hold the old state, and retry."
    return Outcome(notes=redact(f"{step}\n{done.account}"), playbook=playbook, proof=done.proof)


def unresolved(repo: Repo, tried: Sequence[Tried], basis: str) -> Outcome:
    if not repo.trusted:
        notes = (
            "Fetch a person: resolverd runs nothing in a repo that it does not trust.\n"
            f"If this one is safe, run: resolverd trust {shlex.quote(str(repo.path))}\n"
            "The report is then taken up again by itself."
        )
        return Outcome(notes=notes, reason=Reason.UNTRUSTED, basis=basis)
    failures = [each for each in tried if each.reason]
    # What we really tried says more than what we could not.
    telling = next((each for each in reversed(failures) if each.reason != Reason.UNAVAILABLE), None)
    telling = telling or next(reversed(failures), None)
    reason = Reason(telling.reason or "") if telling else Reason.NO_PLAYBOOK
    playbook = telling.playbook if telling else None
    lines = [_OPENINGS[reason], *map(_account, tried), *(f"- Not loaded: {why}" for why in repo.refused_playbooks)]
    if not tried:
        lines[0] = "Skip this step, or fetch a person: no playbook matches this error."
    return Outcome(notes=redact("\n".join(lines)), reason=reason, playbook=playbook, basis=basis)


def given_up(interruptions: int, tried: Sequence[Tried]) -> Outcome:
    opening = (
        f"Fetch a person: resolverd was killed {plural(interruptions, 'time')} while working on this (max_attempts), "
        "so a playbook may be the cause. `resolverd retry` starts it afresh."
    )
    return Outcome(notes=redact("\n".join([opening, *map(_account, tried)])), reason=Reason.NOT_FIXED)


def waiting(playbook: str, why: str) -> str:
    return f"Wait: the playbook {playbook} will be run again shortly ({one_line(why)})."


_OPENINGS = {
    Reason.NOT_FIXED: "Fetch a person: resolverd tried, and could not fix this. A retry would fail again.",
    Reason.NO_PLAYBOOK: "Skip this step, or fetch a person: every playbook declined this error.",
    Reason.UNAVAILABLE: "Skip this step for now, or fetch a person: what could fix this is not available.",
}


def _account(tried: Tried) -> str:
    verb = {None: "declined", Reason.UNAVAILABLE.value: "was unavailable"}.get(tried.reason, "failed")
    line = f"- {tried.playbook} {verb}: {tried.why}"
    return f"{line}\n{indent(tried.output, '    ')}" if tried.output else line
