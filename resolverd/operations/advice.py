"""What a person is told of a report: why it stands as it does, and what to do next. Its notes are for the reporter."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.reports.headline import headline
from resolverd.reports.notes import Gist, gist_in
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.report import Report, Status, report_key, short_key
from resolverd.util.text import one_line

_LONGEST = 500


@dataclass(frozen=True, slots=True)
class Advice:
    # A few words in place of the status, such as "fix to review".
    state: str
    # One line each, redacted. Either may be empty.
    why: str
    next_step: str
    # The action that is the next step, if one is: accept, retry or dismiss.
    action: str


_ACCEPT = "`resolverd accept {key}`, or `resolverd reject {key} --reason TEXT`."
_RETRY = "`resolverd retry {key}`. To let it go: `resolverd dismiss {key}`."
_BY_ITSELF = "It is then taken up again by itself. To let it go: `resolverd dismiss {key}`."
_AFRESH = "Nothing is needed. `resolverd retry {key}` starts it afresh."

# By reason. The `why` is for a report that gives none of its own.
_FAILED: dict[str, Advice] = {
    Reason.AWAITING_REVIEW: Advice("fix to review", "The fix is proven.", f"Read the diff, then {_ACCEPT}", "accept"),
    Reason.UNPROVEN: Advice(
        "unproven", "A change was made, but nothing proves it.", f"Judge the change yourself, then {_ACCEPT}", "accept"
    ),
    Reason.NOT_FIXED: Advice("not fixed", "What was tried did not mend it.", f"Mend the cause, then {_RETRY}", "retry"),
    Reason.UNAVAILABLE: Advice(
        "unavailable", "What could fix it cannot run.", f"Remove that obstacle, then {_RETRY}", "retry"
    ),
    Reason.UNTRUSTED: Advice(
        "untrusted", "The repo is untrusted.", f"If the repo is safe: `resolverd trust {{repo}}`. {_BY_ITSELF}", ""
    ),
    Reason.NO_PLAYBOOK: Advice(
        "no playbook",
        "No playbook takes this error.",
        "Mend it by hand, then `resolverd dismiss {key}`; or add a playbook or an agent, which takes it up.",
        "dismiss",
    ),
    Reason.NOT_A_BUG: Advice("not a bug", "The call was at fault, not the repo.", "Nothing is needed in the repo.", ""),
    Reason.CANCELLED: Advice("cancelled", "A person cancelled it.", _AFRESH, ""),
    Reason.DISMISSED: Advice("dismissed", "A person dismissed it.", _AFRESH, ""),
}
_BY_HAND = Advice("failed", "Somebody else marked it as failed.", f"To have it tried: {_RETRY}", "retry")
_WITH_REMEDY = Advice("to mend by hand", "", f"Then {_RETRY}", "retry")
_INTERRUPTED = Advice(
    "interrupted",
    "The work began, and no process is on it now.",
    "A daemon carries on with it, or the next `resolverd once`.",
    "",
)
# These share the reason `cancelled`.
_DECISIONS = ("rejected", "undone")


def advice_for(report: Report, repo: Path, *, is_running: bool = True) -> Advice:
    """`is_running` matters only for a report in progress. The report's words never choose the action or a command."""
    usual = _usual(report, is_running)
    # The notes of one that was interrupted still say that the work goes on.
    gist = Gist() if usual is _INTERRUPTED else _gist(report)
    # In an untrusted repo, nothing that the report recommends is repeated as our advice.
    remedy = _sentence(gist.remedy) if report.status is Status.FAILED and report.reason != Reason.UNTRUSTED else ""
    if remedy and report.reason in (Reason.NO_PLAYBOOK, Reason.NOT_FIXED):
        usual = _WITH_REMEDY
    step = usual.next_step.format(key=short_key(report_key(repo, report.digest)), repo=shlex.quote(str(repo)))
    return replace(usual, why=_sentence(gist.why) or usual.why, next_step=one_line(f"{remedy} {step}", 2000))


def headline_of(report: Report) -> str:
    """Returns the line of the message that says what the error is, redacted."""
    # Redacted first, since a secret may be known only by the line above it.
    return one_line(headline(redact(report.message)), 240)


def _usual(report: Report, is_running: bool) -> Advice:
    decision = report.resolver.get("decision")
    if report.status is Status.RESOLVED:
        state = "accepted" if decision == "accepted" else "resolved"
        is_unproven = decision and report.resolver.get("proof") == Proof.NONE
        return Advice(f"{state}, unproven" if is_unproven else state, "", "", "")
    if report.status is Status.PENDING:
        return Advice("waiting", "", "", "")
    if report.status is Status.IN_PROGRESS:
        if not outcome.is_our_claim(report):
            return Advice("taken by another", "Somebody else marked it as in progress.", "", "")
        if is_running:
            return Advice("running", "", "", "")
        return Advice("waiting", "", "", "") if outcome.waiting_notes(report) else _INTERRUPTED
    if report.reason == Reason.CANCELLED and decision in _DECISIONS:
        return Advice(str(decision), f"The fix was {decision}.", _AFRESH, "")
    if outcome.is_paused(report):
        return replace(_FAILED[Reason.UNAVAILABLE], next_step=f"Wait, or remove that obstacle. {_BY_ITSELF}", action="")
    return _FAILED.get(report.reason, _BY_HAND)


def _gist(report: Report) -> Gist:
    if waiting := outcome.waiting_notes(report):
        return gist_in(waiting)
    if outcome.notes_are_ours(report) and "why" in report.resolver:
        why, remedy = (report.resolver.get(key) for key in ("why", "remedy"))
        return Gist(why if isinstance(why, str) else "", remedy if isinstance(remedy, str) else "")
    # A pending report that we let go has its reporter's notes back.
    if report.status is Status.PENDING and report.notes == outcome.reporter_notes(report):
        return Gist()
    return gist_in(report.notes, str(report.resolver.get("playbook") or ""))


def _sentence(text: str) -> str:
    line = one_line(redact(text[: 20 * _LONGEST]), _LONGEST)
    # A name, such as a file's or a playbook's, keeps its case.
    is_word = line.partition(" ")[0] in ("a", "an", "every", "it", "no", "somebody", "the", "there", "this", "what")
    return line[0].upper() + line[1:] if is_word else line
