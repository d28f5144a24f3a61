"""A claimed report's way up through its playbooks."""

import contextlib
import dataclasses
import time

from resolverd import log
from resolverd.config.playbook import Playbook, PlaybookMatch
from resolverd.errors import DamagedError, ResolverdError, explain
from resolverd.fixes.agents.fixer import fixer_of
from resolverd.redact import secrets_in
from resolverd.reports.folder.claim import Claim
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.progress import Progress, Tried
from resolverd.resolver import notes
from resolverd.resolver.job import Job
from resolverd.resolver.plan import EARLIER_FIX, LANDING, Plan, follows_on, last_fix_held, with_symptom
from resolverd.resolver.runners.attempt import Attempt
from resolverd.resolver.runners.base import Declined, Done, Failed, Later, Result, Runner, Uncovered
from resolverd.resolver.runners.recipe import run_recipe
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.process.environment import inherited
from resolverd.util.process.run import StoppedError
from resolverd.util.text import last_lines

# How many faults in a row one report may uncover.
_MOST_STEPS = 4


def climb(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
    try:
        return _climb(job, claim, plan)
    except StoppedError:
        if job.stop.cancelled:
            job.stop.forget_request()
            return notes.cancelled()
        claim.park(not_before=0)
        log.info("returned", repo=job.repo.path, error_id=claim.report.error_id, cause="resolverd is stopping")
        return None


def _climb(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
    """Cheapest first; the first playbook that holds up ends the climb. None: it goes on later, or in another lane."""
    if plan.shared:
        return plan.shared
    if claim.progress.interruptions >= job.repo.settings.max_attempts:
        return notes.given_up(claim.progress.interruptions, claim.progress.tried)
    while matched := plan.next(claim.progress):
        name = matched.playbook.name
        if plan.lane(claim.progress) is not job.lane or not (job.checkout and job.checkout.held):
            claim.park(notes.queued(name), not_before=time.time())
            return None
        match _attempt(job, claim, plan, matched):
            case Done() as done if done.conclusive or not _may_be_followed(claim, plan, matched):
                return notes.resolved(job.repo, claim.report, name, done, claim.progress.tried)
            case Done(proof, account):
                tried = Tried(playbook=name, reason=None, why=account, proof=proof, mended=True)
            case Uncovered(why, symptom):
                plan = _go_on_to(job, claim, plan, name, why, symptom)
                continue
            case Later(at, at_once=True):
                claim.save(owner=None, not_before=at)
                return None
            case Later(at, why):
                claim.park(notes.waiting(name, why), not_before=at)
                log.info("postponed", repo=job.repo.path, error_id=claim.report.error_id, playbook=name, cause=why)
                return None
            case Declined(why):
                tried = Tried(playbook=name, reason=None, why=why)
            case Failed() as failed:
                tried = Tried(playbook=name, **dataclasses.asdict(failed))
        claim.save(tried=(*claim.progress.tried, tried), playbook=None, handle={})
        if not claim.is_wanted():
            break
    if last_fix_held(claim.progress.tried):
        last = next(each for each in reversed(claim.progress.tried) if each.mended)
        return notes.resolved(job.repo, claim.report, last.playbook, Done(Proof.REPRODUCED, ""), claim.progress.tried)
    return notes.unresolved(job.repo, (*plan.settled, *claim.progress.tried), plan.setup_hash)


def _may_be_followed(claim: Claim, plan: Plan, done: PlaybookMatch) -> bool:
    return follows_on(done.playbook) and any(follows_on(each.playbook) for each in plan.remaining(claim.progress)[1:])


def _go_on_to(job: Job, claim: Claim, plan: Plan, name: str, why: str, symptom: str) -> Plan:
    """Those that declined the old fault are asked about the new one, and so is the one that has just run."""
    kept = [each for each in claim.progress.tried if each.reason]
    steps = sum(each.mended for each in kept) + 1
    is_new = steps < _MOST_STEPS and symptom != claim.progress.symptom
    step = Tried(
        playbook=f"{name}, step {steps}" if is_new else name,
        reason=Reason.NOT_FIXED,
        why=f"Ran the playbook {name}: {why}",
        output=last_lines(symptom),
        mended=True,
    )
    claim.save(
        tried=(*(kept if is_new else claim.progress.tried), step),
        playbook=None,
        handle={},
        **({"symptom": symptom} if is_new else {}),
    )
    return with_symptom(plan, job.repo, claim.report, symptom) if is_new else plan


def _attempt(job: Job, claim: Claim, plan: Plan, matched: PlaybookMatch) -> Result:
    assert job.checkout and claim.progress.owner
    playbook, attempts = matched.playbook, job.ledger.attempts
    # A fixer has all the variables that other commands do, and its own key besides.
    variables = (
        fixer_of(job.repo, playbook.fixer).variables if playbook.fixer else inherited(job.repo.settings.pass_env)
    )
    log_file = attempts.begin(job.key, job.repo.path, claim.report.error_id, playbook.name)
    ending, detail = "interrupted", ""
    try:
        job.checkout.record_owner(claim.progress.owner)
        with (
            job.ledger.state.scratch(job.key) as scratch,
            contextlib.closing(AttemptLog(log_file, secrets_in(variables))) as attempt_log,
        ):
            result = _run(Attempt(job, claim, plan, matched, scratch, attempt_log))
        ending = _word_for(result, claim.progress)
        detail = result.account if isinstance(result, Done) else result.why
        return result
    finally:
        attempts.end(job.key, ending, detail)
        job.checkout.record_owner(0)


def _word_for(result: Result, progress: Progress) -> str:
    if isinstance(result, Later) and result.at_once:
        return "proven" if progress.handle.get("stage") == LANDING else "handed over"
    return "done" if isinstance(result, Uncovered) else type(result).__name__.lower()


def _run(attempt: Attempt) -> Result:
    try:
        return _runner_for(attempt.playbook)(attempt)
    except DamagedError as error:  # Trying again would only meet it again.
        return Failed(str(error), final=True)
    except (StoppedError, ResolverdError, OSError):
        raise
    except Exception as error:  # A bug of ours must not cost the waiter its answer.
        return Failed(explain(error, attempt.playbook.name))


def _runner_for(playbook: Playbook) -> Runner:
    if playbook.name == EARLIER_FIX and not playbook.run:
        from resolverd.resolver.runners.earlier_fix import run_earlier_fix

        return run_earlier_fix
    if not playbook.changes_code:
        return run_recipe
    from resolverd.resolver.runners.code_change import run_code_change

    return run_code_change
