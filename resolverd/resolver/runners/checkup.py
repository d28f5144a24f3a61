"""Gives a report's checkout its checkup: examines it, and applies the safe remedies that could bear on the error.

Examining only reads. It needs no lock and is no attempt, so a report that it finds nothing for bears no trace of it.
"""

from collections.abc import Sequence

from resolverd.checkup.finding import Examination, Finding
from resolverd.reports.folder.claim import Claim
from resolverd.reports.notes import NOT_RETRIED
from resolverd.reports.outcome import Proof, Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.job import Job
from resolverd.resolver.plan import last_fix_held
from resolverd.resolver.results import Declined, Done, Failed, Result, Uncovered
from resolverd.resolver.runners.checkup_process import Question, answer_in, command_for, examination_for
from resolverd.resolver.runners.own_command import own_command, run_own_command, symptom_in
from resolverd.resolver.runners.steps import quoted, sentences

_MOST_LISTED = 4


def examine(job: Job, claim: Claim) -> Declined | Failed | None:
    """Returns what the checkout's state says of the error, or None if there is something to mend."""
    if isinstance(found := examination_for(job, claim), str):
        return Declined(f"the checkout could not be examined: {found}")
    if found.can_mend:
        return None
    # What the report says is out of date once a recipe has mended it.
    return Declined("it found nothing more", is_aside=True) if last_fix_held(claim.progress.tried) else _explain(found)


def run_checkup(attempt: Attempt) -> Result:
    was_offered, command = attempt.retry_offer is not None, own_command(attempt)
    if command and attempt.progress.reproduced is None:
        attempt.save(reproduced=not run_own_command(attempt, command).passed)
    if command and not attempt.progress.reproduced and not attempt.progress.symptom:
        return Declined(f"{quoted(command)} passes here, so nothing was changed")
    Question.about(attempt.repo, attempt.report, attempt.progress, mend=True).write_in(attempt.scratch)
    mending = attempt.run("remedies", command_for([attempt.scratch]))
    if (found := answer_in(attempt.scratch)) is None:
        return Failed(f"applying its remedies {mending.how_ended}", mending.tail)
    attempt.save(remedies=(*attempt.progress.remedies, *found.applied))
    done = " ".join(found.done)
    left = [] if command or was_offered else [each for each in found.findings if each.is_cause]
    if found.failures or (found.done and left):
        lead = _explain(found)
        return Failed(
            sentences(done, *found.failures), cause=lead.cause, remedy=lead.remedy, is_certain=lead.is_certain
        )
    if not found.done:  # Somebody mended it since it was examined.
        return _explain(found)
    if command and not (retried := run_own_command(attempt, command)).passed:
        then = f"Then {quoted(command)} {retried.how_ended}."
        return Uncovered(f"{done} {then}", symptom_in(retried.output) or then)
    evidence = f"{quoted(command)} failed before and passes now." if command else NOT_RETRIED
    return Done(Proof.REPRODUCED, done, evidence, conclusive=command is not None, needs_retry=was_offered)


def _explain(found: Examination) -> Declined | Failed:
    gaps = [f"not all could be examined: {why}" for why in found.gaps]
    if not found.findings:
        return Declined(sentences(*gaps) or "it found nothing wrong with the checkout", is_aside=not gaps)
    first, *rest = found.findings
    cause = (
        f"{first.message}."
        if first.is_cause
        else f"this may be the cause, though the error does not show it: {first.message}."
    )
    others = sentences(*_listed([each for each in rest if each.is_cause or not first.is_cause]), *gaps)
    if first.is_cause and first.is_slip:
        return Failed(others, reason=Reason.NOT_A_BUG, final=True, cause=cause, remedy=first.remedy, is_certain=True)
    return Declined(others, cause=cause, remedy=first.remedy, is_certain=first.is_cause, final=first.is_final)


def _listed(findings: Sequence[Finding]) -> list[str]:
    more = [f"and {len(findings) - _MOST_LISTED} more; see `resolverd checkup`"] if findings[_MOST_LISTED:] else []
    return [*(f"{each.message}. {each.remedy}" for each in findings[:_MOST_LISTED]), *more]
