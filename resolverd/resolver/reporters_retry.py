"""Lets the reporter's own retry decide an attempt, where the reporter has offered one."""

import shlex
import time
from dataclasses import replace

from resolverd.reports.folder.retry_offer import Retried, RetryOffer
from resolverd.reports.notes import NOT_RETRIED, retry_passed
from resolverd.reports.outcome import Proof, Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Done, Failed, Result, Uncovered
from resolverd.resolver.runners.own_command import symptom_in
from resolverd.resolver.runners.steps import quoted, sentences
from resolverd.util.text import last_lines

# The checkout stays locked meanwhile, and the command may be a server that now runs for good.
_LONGEST_WAIT = 120
_TICK_SECONDS = 0.02


def after_reporters_retry(attempt: Attempt, result: Result) -> Result:
    """Returns the result as the retry leaves it. Only an attempt that may have changed the checkout asks for one."""
    has_changed = isinstance(result, Done) or (isinstance(result, Failed) and not attempt.playbook.changes_code)
    offer = attempt.retry_offer if has_changed else None
    if not offer or not (retried := _ask(attempt, offer)):
        if isinstance(result, Done) and result.needs_retry:
            why = sentences(result.what, "The reporter's retry, which was to show whether that helps, has not ended")
            return Failed(why, reason=Reason.UNPROVEN, final=True)
        return result
    command = quoted(attempt.report.command or shlex.join(attempt.report.reproduce))
    then = f"Then {command} exited {retried.code}."
    match result:
        case Done() if not retried.code:
            is_proven = result.proof is not Proof.NONE
            evidence = (
                f"{result.evidence.removesuffix(NOT_RETRIED).strip() * is_proven} {retry_passed(command)}".strip()
            )
            proof = result.proof if result.changed_code else Proof.REPRODUCED
            return replace(result, proof=proof, evidence=evidence, conclusive=True)
        case Done() if attempt.playbook.changes_code:
            why = sentences("its fix is proven, and was left in place", result.what, then, result.footnotes)
            return Failed(why, last_lines(retried.output), Reason.UNPROVEN, final=True)
        case Done():
            what = result.what.removeprefix(f"Ran the playbook {attempt.playbook.name}").lstrip(":. ")
            return Uncovered(f"{what} {then}".strip(), symptom_in(retried.output) or then)
        case Failed() if not retried.code:
            what = f"Ran the playbook {attempt.playbook.name}, which took itself to have failed: {result.why}"
            return Done(Proof.REPRODUCED, what, retry_passed(command), conclusive=True)
    return result


def _ask(attempt: Attempt, offer: RetryOffer) -> Retried | None:
    """Returns None if the reporter has gone, or takes too long. It then records its retry itself."""
    attempt.say("waiting for the reporter to run its command again")
    deadline = time.monotonic() + _LONGEST_WAIT
    try:
        question = offer.ask()
        while offer.stands and time.monotonic() < deadline and not attempt.shell.stop.is_set():
            if retried := offer.answer(question):
                attempt.log.note(f"--- the reporter's retry exited {retried.code}")
                return retried
            time.sleep(_TICK_SECONDS)
    except OSError:
        return None
    finally:
        offer.stop_asking()
    return None
