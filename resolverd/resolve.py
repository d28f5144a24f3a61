"""The life of a report: claim it, climb through its playbooks, write the notes, archive it."""

import contextlib
import dataclasses
import threading
import time
from dataclasses import dataclass

from resolverd import log, notes
from resolverd.errors import ResolverdError, explain
from resolverd.inbox.archive import complete_move
from resolverd.inbox.checkout_lock import CheckoutLock
from resolverd.inbox.claim import Claim
from resolverd.inbox.folder import PENDING, RESOLVED, TOP, ChangedError, Folder
from resolverd.inbox.journal import Journal
from resolverd.inbox.reports import read_if_report
from resolverd.ledger.attempt_log import AttemptLog
from resolverd.ledger.attempts import Attempts
from resolverd.outcome import Outcome
from resolverd.plan import Lane, Plan
from resolverd.playbook import Nomination
from resolverd.policy import Need
from resolverd.process import tree
from resolverd.process.environment import inherited
from resolverd.process.run import StoppedError
from resolverd.progress import Progress, Tried
from resolverd.redact import secrets_in
from resolverd.report import report_key
from resolverd.repos import Repo
from resolverd.runners.attempt import Attempt
from resolverd.runners.base import Declined, Done, Failed, Later, Result, Runner
from resolverd.runners.recipe import run_recipe
from resolverd.state import State
from resolverd.survey import survey

RUNNER: Runner = run_recipe


@dataclass(frozen=True, kw_only=True)
class Job:
    repo: Repo
    folder: Folder
    path: str
    digest: str
    lane: Lane
    # Held on the job's behalf, in every lane that runs commands.
    checkout: CheckoutLock | None
    state: State
    attempts: Attempts
    stop: threading.Event

    @property
    def key(self) -> str:
        return report_key(self.repo.path, self.digest)


def resolve(job: Job) -> Outcome | None:
    """Take one report as far as this lane can. None unless that ended it."""
    journal = Journal.take(job.folder, job.digest)
    if journal is None:
        return None
    with journal, contextlib.suppress(ChangedError):
        _end_leftovers(job, journal)
        filed = read_if_report(job.folder, job.path)
        filed = filed if filed and filed.report.digest == job.digest else None
        found = survey(job.folder, job.repo, filed, journal.record, time.time())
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
            if ending := _climb(job, claim, found.plan):
                return _finish(job, claim, ending)
        except StoppedError:
            claim.park(not_before=0)
            log.info("returned", repo=job.repo.path, error_id=claim.report.error_id, cause="resolverd is stopping")
        except BaseException:
            claim.restore()
            raise
    return None


def _climb(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
    """Cheapest first; the first playbook that holds up ends the climb. None: it is put off until later."""
    if claim.progress.interruptions >= job.repo.settings.max_attempts:
        return notes.given_up(claim.progress.interruptions, claim.progress.tried)
    while nomination := plan.next(claim.progress):
        name = nomination.playbook.name
        match _attempt(job, claim, nomination):
            case Done() as done:
                return notes.resolved(claim.report, name, done)
            case Later(at, why):
                claim.park(notes.waiting(name, why), not_before=at)
                log.info("postponed", repo=job.repo.path, error_id=claim.report.error_id, playbook=name, cause=why)
                return None
            case Declined(why):
                tried = Tried(playbook=name, reason=None, why=why)
            case Failed(why, output, reason):
                tried = Tried(playbook=name, reason=reason, why=why, output=output)
        claim.save(tried=(*claim.progress.tried, tried), playbook=None, handle={})
        if not claim.is_wanted():
            break
    return notes.unresolved(job.repo, claim.progress.tried, plan.basis)


def _attempt(job: Job, claim: Claim, nomination: Nomination) -> Result:
    assert job.checkout and claim.progress.owner
    name, secrets = nomination.playbook.name, secrets_in(inherited(job.repo.settings.pass_env))
    log_file = job.attempts.begin(job.key, job.repo.path, claim.report.error_id, name)
    ending, detail = "interrupted", ""
    try:
        job.checkout.sign(claim.progress.owner)
        with job.state.scratch(job.key) as scratch, contextlib.closing(AttemptLog(log_file, secrets)) as attempt_log:
            result = _run(Attempt(job.repo, claim, nomination, scratch, attempt_log, job.stop))
        ending, detail = type(result).__name__.lower(), result.account if isinstance(result, Done) else result.why
        return result
    finally:
        job.attempts.end(job.key, ending, detail)
        job.checkout.sign(0)


def _run(attempt: Attempt) -> Result:
    try:
        return RUNNER(attempt)
    except (StoppedError, ResolverdError, OSError):
        raise
    except Exception as error:  # A bug of ours must not cost the waiter its answer.
        return Failed(explain(error, attempt.playbook.name))


def _finish(job: Job, claim: Claim, ending: Outcome) -> Outcome | None:
    about = {"repo": job.repo.path, "error_id": claim.report.error_id}
    if not claim.finish(ending):
        log.info("superseded", **about, cause="somebody else finished or removed it")
        return None
    log.info(ending.status, **about, playbook=ending.playbook, proof=ending.proof, reason=ending.reason)
    return ending


def _end_leftovers(job: Job, journal: Journal) -> None:
    """A killed resolverd's locks are free at once, but its commands run on."""
    if job.checkout and (owner := job.checkout.abandoned_by()):
        tree.end_all_of(owner)
        job.checkout.sign(0)
    if journal.record and (progress := journal.record.progress).owner:
        tree.end_all_of(progress.owner)
        job.attempts.end(job.key, "interrupted", "resolverd was killed")
        journal.save(dataclasses.replace(progress, owner=None, not_before=0, interruptions=progress.interruptions + 1))
