"""The life of a report: claim it, try its playbooks, write the notes, archive it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace

from resolverd import log
from resolverd.config.playbook import PlaybookMatch, RunnerName
from resolverd.errors import DamagedError, ResolverdError, SandboxError, explain
from resolverd.reports.fix_stage import ReadyToLand
from resolverd.reports.folder.archive import complete_move
from resolverd.reports.folder.claim import Claim
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.directories import PENDING, RESOLVED, TOP
from resolverd.reports.folder.files import ChangedError
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.notes import working
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.policy import Lane, Need
from resolverd.reports.progress import Progress, Tried
from resolverd.resolver import outcomes
from resolverd.resolver.attempt import Attempt, open_attempt
from resolverd.resolver.decision import decide
from resolverd.resolver.gather import gather_facts
from resolverd.resolver.job import Job
from resolverd.resolver.mishaps import unless_spoilt
from resolverd.resolver.plan import Plan, last_fix_held, match_symptom, with_uncovered_fault
from resolverd.resolver.recovery import recover_checkout, recover_claim
from resolverd.resolver.reporters_retry import after_reporters_retry
from resolverd.resolver.results import Declined, Done, Failed, Later, Mishap, Result, Shared, Unchanged, Uncovered
from resolverd.resolver.runners.checkup import examine, run_checkup
from resolverd.resolver.runners.recipe import run_recipe
from resolverd.state.known_answers import learn
from resolverd.util.process.run import StoppedError
from resolverd.util.process.tree import new_owner


def resolve(job: Job) -> Outcome | None:
    """Takes one report as far as this lane can. Returns its outcome, if that ended it."""
    with contextlib.suppress(ChangedError), _claim(job) as claimed:
        if claimed and (outcome := try_playbooks(job, *claimed)):
            claim, plan = claimed
            outcome = outcomes.with_history(outcome, plan, claim.report, job.ledger, job.key)
            return _archive(job, claim, plan, outcome)
    return None


@contextlib.contextmanager
def _claim(job: Job) -> Iterator[tuple[Claim, Plan] | None]:
    """Locks the report and marks it in progress. Yields None if another process has it, or this lane has no work."""
    if job.checkout:
        recover_checkout(job.repo, job.checkout)
    if (claim_file := ClaimFile.take(job.folder, job.digest)) is None:
        yield None
        return
    with claim_file:
        recover_claim(job, claim_file)
        filed, now = read_if_report(job.folder, job.path), time.time()
        filed = filed if filed and filed.report.digest == job.digest else None
        # The daemon decided before it queued the report, but anything may have changed since.
        facts = gather_facts(job.folder, job.repo, filed, claim_file.record, job.ledger, now, job.match_cache)
        decision = decide(facts, now)
        if decision.progress is None:
            claim_file.discard()
        if filed and decision.need is Need.MOVE:
            complete_move(job.folder, filed)
            if job.repo.trusted:
                learn(job.repo, filed, job.ledger.history)
            log.info("archived", repo=job.repo.path, file=filed.report.name, cause="it was finished already")
        if facts is None or decision.need is not Need.WORK or not decision.plan.fits(job.lane, decision.progress):
            yield None
            return
        # Better to find out now than after a playbook has run.
        job.folder.require_writable(TOP, PENDING, RESOLVED)
        progress = replace(decision.progress or Progress(since=now), owner=new_owner())
        with Claim(job.folder, claim_file) as claim, log.bound(repo=job.repo.path, error_id=facts.report.error_id):
            if filed:
                fingerprint = decision.plan.match_cache.fingerprint
                job.ledger.history.record_seen(
                    job.repo.path, filed.report, facts.arrived_at, filed.filed_at, fingerprint
                )
            claim.begin(filed, progress, working(), new_attempt=not progress.not_before)
            yield claim, decision.plan


def try_playbooks(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
    """Tries the playbooks in order until one resolves the report. None: the work goes on later, or in another lane."""
    if plan.shared:
        return plan.shared
    if claim.progress.interruptions >= job.repo.settings.max_attempts:
        return outcomes.with_kept_fix(
            outcomes.given_up(claim.progress, plan.setup_hash), claim.progress, job.ledger.state, job.key
        )
    try:
        return _try_in_order(job, claim, plan)
    except StoppedError:
        if job.stop.cancelled:
            job.stop.forget_request()
            return outcomes.with_kept_fix(outcomes.cancelled(), claim.progress, job.ledger.state, job.key)
        claim.park(not_before=0)
        log.info("returned", cause="its worktree is gone" if job.stop.has_lost_worktree else "resolverd is stopping")
        return None


def _try_in_order(job: Job, claim: Claim, plan: Plan) -> Outcome | None:
    while matched := plan.next(claim.progress):
        name, tried = matched.playbook.name, claim.progress.tried
        only_reads = plan.lane(claim.progress) is Lane.CHECKUP
        if not plan.fits(job.lane, claim.progress) or not (only_reads or (job.checkout and job.checkout.held)):
            claim.park(outcomes.queued(name), not_before=time.time())
            return None
        match examine(job, claim) if only_reads else _attempt(job, claim, plan, matched):
            case None:
                claim.save(replace(claim.progress.after_attempt(), playbook=name, seen_failing=True))
            case Done() as done if done.conclusive or not plan.may_go_on_after(claim.progress):
                return outcomes.resolved(job.repo, claim.report, name, done, tried)
            case Done() as done:
                claim.save(
                    claim.progress.after_attempt(
                        Tried(playbook=name, reason=None, why=done.why, proof=done.proof, mended=True)
                    )
                )
            case Shared(earlier):
                return outcomes.shared(earlier)
            case Unchanged():
                claim.put_back()
                return None
            case Uncovered(why, symptom):
                progress = with_uncovered_fault(claim.progress, matched.playbook, why, symptom)
                if progress.symptom != claim.progress.symptom:
                    plan = plan.with_symptom(match_symptom(job.repo, claim.report, symptom))
                claim.save(progress.after_attempt())
                continue
            case Later(at, at_once=True):
                claim.save(replace(claim.progress, owner=None, not_before=at))
                return None
            case Later(at, why):
                claim.park(outcomes.postponed(name, why), not_before=at)
                log.info("postponed", playbook=name, cause=why)
                return None
            case Mishap(why):
                claim.save(replace(claim.progress, interruptions=claim.progress.interruptions + 1, mishap=why))
                claim.park(outcomes.postponed(name, why), not_before=time.time())
                log.warning("interrupted", playbook=name, cause=why)
                return None
            case Declined() as declined:
                claim.save(claim.progress.after_attempt(Tried(playbook=name, reason=None, **asdict(declined))))
            case Failed() as failed:
                claim.save(claim.progress.after_attempt(Tried(playbook=name, **asdict(failed))))
        if not claim.is_wanted():
            break
    tried = claim.progress.tried
    if last_fix_held(tried):
        last = next(each for each in reversed(tried) if each.mended)
        return outcomes.resolved(job.repo, claim.report, last.playbook, Done(Proof.REPRODUCED), tried)
    return outcomes.unresolved(job.repo, claim.report, (*plan.ruled_out, *tried), plan.setup_hash)


def _attempt(job: Job, claim: Claim, plan: Plan, matched: PlaybookMatch) -> Result:
    """Runs one playbook, and records the attempt in the ledger."""
    playbook = matched.playbook
    log_file = job.ledger.attempts.begin(job.key, job.repo.path, claim.report.error_id, playbook.name)
    word, detail, reason = "interrupted", "", None
    try:
        with open_attempt(job, claim, plan, matched, log_file) as attempt:
            result = after_reporters_retry(attempt, unless_spoilt(attempt, _run))
        word, detail, reason = result.word, result.why, result.reason if isinstance(result, Failed) else None
        if isinstance(result, Later) and result.at_once:
            word = "proven" if isinstance(claim.progress.stage, ReadyToLand) else "handed over"
        return result
    finally:
        job.ledger.attempts.end(job.key, word, detail, reason)


def _run(attempt: Attempt) -> Result:
    try:
        return RUNNERS[attempt.playbook.runner](attempt)
    except DamagedError as error:  # Trying again would only meet it again.
        return Failed(str(error), final=True)
    except SandboxError as error:
        return Failed(str(error), reason=Reason.UNAVAILABLE)
    except (StoppedError, ResolverdError, OSError, ImportError):
        raise
    except Exception as error:  # A bug of ours must not cost the reporter its outcome.
        return Failed(explain(error, attempt.playbook.name))


def _archive(job: Job, claim: Claim, plan: Plan, outcome: Outcome) -> Outcome | None:
    """Stores the outcome. A resolved report moves to the archive, and a failed one stays where it is."""
    report, now = claim.report, time.time()

    def on_stored() -> None:
        # The reporter has its outcome. A ledger that cannot take it costs only what we would have remembered.
        with contextlib.suppress(ResolverdError):
            job.ledger.history.finish(job.key, outcome, now, plan.plan_hash)
        log.info(outcome.status, playbook=outcome.playbook, proof=outcome.proof, reason=outcome.reason)
        if not plan.is_self_test:
            job.outbox_writer.finished(job.repo.path, job.key, report, outcome)
        # The repo's next report needs this outcome on record, but need not wait while the files are put away.
        job.release_checkout()

    if claim.finish(outcome, on_stored):
        return outcome
    log.info("superseded", cause="somebody else finished or removed it")
    return None


# These two import the workspace and the guard, which would double the time of a run that has only recipes.
def _run_code_change(attempt: Attempt) -> Result:
    from resolverd.resolver.runners.code_change.run import run_code_change

    return run_code_change(attempt)


def _run_earlier_fix(attempt: Attempt) -> Result:
    from resolverd.resolver.runners.earlier_fix import run_earlier_fix

    return run_earlier_fix(attempt)


RUNNERS: Mapping[RunnerName, Callable[[Attempt], Result]] = {
    "recipe": run_recipe,
    "checkup": run_checkup,
    "code-change": _run_code_change,
    "earlier-fix": _run_earlier_fix,
}
