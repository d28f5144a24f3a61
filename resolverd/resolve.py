"""The life of a report: claim it, climb through its playbooks, write the notes, archive it."""

import contextlib
import dataclasses
import time

from resolverd import log, notes
from resolverd.changes import landing_journal
from resolverd.errors import ResolverdError, explain
from resolverd.fixers import fixer_of
from resolverd.inbox.archive import complete_move
from resolverd.inbox.claim import Claim
from resolverd.inbox.folder import PENDING, RESOLVED, TOP, ChangedError
from resolverd.inbox.journal import Journal
from resolverd.inbox.reports import read_if_report
from resolverd.job import Job
from resolverd.ledger.attempt_log import AttemptLog
from resolverd.outcome import Outcome
from resolverd.plan import Plan
from resolverd.playbook import Nomination, Playbook
from resolverd.policy import Need
from resolverd.process import tree
from resolverd.process.environment import inherited
from resolverd.process.run import StoppedError
from resolverd.progress import Progress, Tried
from resolverd.redact import secrets_in
from resolverd.runners.attempt import Attempt
from resolverd.runners.base import Declined, Done, Failed, Later, Result, Runner
from resolverd.runners.recipe import run_recipe
from resolverd.survey import survey


def resolve(job: Job) -> Outcome | None:
    """Take one report as far as this lane can. None unless that ended it."""
    _clear_checkout(job)
    journal = Journal.take(job.folder, job.digest)
    if journal is None:
        return None
    with journal, contextlib.suppress(ChangedError):
        _end_leftovers(job, journal)
        filed = read_if_report(job.folder, job.path)
        filed = filed if filed and filed.report.digest == job.digest else None
        found = survey(job.folder, job.repo, filed, journal.record, job.ledger, time.time())
        if found.progress is None:
            journal.discard()
        if filed and found.need is Need.MOVE:
            complete_move(job.folder, filed)
            log.info("archived", repo=job.repo.path, file=filed.report.name, cause="it was finished already")
        if found.need is not Need.WORK or found.lane is not job.lane:
            return None
        # Better to find out now than after a playbook has run.
        job.folder.require_writable(TOP, PENDING, RESOLVED)
        claim = Claim(job.folder, journal)
        try:
            progress = dataclasses.replace(found.progress or Progress(since=time.time()), owner=tree.new_owner())
            claim.begin(filed, progress, notes.WORKING, new_attempt=not progress.not_before)
            ending = _climb_until_stopped(job, claim, found.plan)
            return _finish(job, claim, ending) if ending else None
        except BaseException:
            claim.restore()
            raise
    return None


def _climb_until_stopped(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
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
    if claim.progress.interruptions >= job.repo.settings.max_attempts:
        return notes.given_up(claim.progress.interruptions, claim.progress.tried)
    while nomination := plan.next(claim.progress):
        name = nomination.playbook.name
        if plan.lane(claim.progress) is not job.lane or not (job.checkout and job.checkout.held):
            claim.park(notes.queued(name), not_before=time.time())
            return None
        match _attempt(job, claim, nomination):
            case Done() as done:
                return notes.resolved(job.repo, claim.report, name, done)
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
    return notes.unresolved(job.repo, claim.progress.tried, plan.basis)


def _attempt(job: Job, claim: Claim, nomination: Nomination) -> Result:
    assert job.checkout and claim.progress.owner
    playbook, attempts = nomination.playbook, job.ledger.attempts
    # A fixer has all the variables that other commands do, and its own key besides.
    variables = (
        fixer_of(job.repo, playbook.fixer).variables if playbook.fixer else inherited(job.repo.settings.pass_env)
    )
    log_file = attempts.begin(job.key, job.repo.path, claim.report.error_id, playbook.name)
    ending, detail = "interrupted", ""
    try:
        job.checkout.sign(claim.progress.owner)
        with (
            job.ledger.state.scratch(job.key) as scratch,
            contextlib.closing(AttemptLog(log_file, secrets_in(variables))) as attempt_log,
        ):
            result = _run(Attempt(job, claim, nomination, scratch, attempt_log))
        ending = "proven" if isinstance(result, Later) and result.at_once else type(result).__name__.lower()
        detail = result.account if isinstance(result, Done) else result.why
        return result
    finally:
        attempts.end(job.key, ending, detail)
        job.checkout.sign(0)


def _run(attempt: Attempt) -> Result:
    try:
        return _runner_for(attempt.playbook)(attempt)
    except (StoppedError, ResolverdError, OSError):
        raise
    except Exception as error:  # A bug of ours must not cost the waiter its answer.
        return Failed(explain(error, attempt.playbook.name))


def _runner_for(playbook: Playbook) -> Runner:
    if not playbook.changes_code:
        return run_recipe
    from resolverd.runners.code_change import run_code_change

    return run_code_change


def _finish(job: Job, claim: Claim, ending: Outcome) -> Outcome | None:
    report = claim.report
    about = {"repo": job.repo.path, "error_id": report.error_id}
    if not claim.finish(ending):
        log.info("superseded", **about, cause="somebody else finished or removed it")
        return None
    log.info(ending.status, **about, playbook=ending.playbook, proof=ending.proof, reason=ending.reason)
    job.announcer.finished(job.repo.path, job.key, report, ending)
    return ending


def _clear_checkout(job: Job) -> None:
    """A killed resolverd's locks are free at once, but its commands run on, and its landing may be half made."""
    if job.checkout and (owner := job.checkout.abandoned_by()):
        tree.end_all_of(owner)
        job.checkout.sign(0)
    if job.checkout and job.repo.trusted:
        landing_journal.take_back(job.repo.path)


def _end_leftovers(job: Job, journal: Journal) -> None:
    if journal.record and (progress := journal.record.progress).owner:
        tree.end_all_of(progress.owner)
        job.ledger.attempts.end(job.key, "interrupted", "resolverd was killed")
        journal.save(dataclasses.replace(progress, owner=None, not_before=0, interruptions=progress.interruptions + 1))
