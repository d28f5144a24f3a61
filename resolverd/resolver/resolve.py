"""The life of a report: claim it, climb through its playbooks, write the notes, archive it."""

import contextlib
import dataclasses
import time

from resolverd import log
from resolverd.errors import ResolverdError
from resolverd.fixes.landing import journal as landing_journal
from resolverd.reports.folder.archive import complete_move
from resolverd.reports.folder.claim import Claim, rescue_newer
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.directories import PENDING, RESOLVED, TOP
from resolverd.reports.folder.files import ChangedError
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.policy import Need
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report
from resolverd.resolver import notes
from resolverd.resolver.climb import climb
from resolverd.resolver.job import Job
from resolverd.resolver.next_step import survey
from resolverd.resolver.plan import EARLIER_FIX, Plan
from resolverd.state.known_answers import describe_recurrence, known_answers, learn
from resolverd.util.process import tree


def resolve(job: Job) -> Outcome | None:
    """Take one report as far as this lane can. None unless that ended it."""
    _clear_checkout(job)
    journal = ClaimFile.take(job.folder, job.digest)
    if journal is None:
        return None
    with journal, contextlib.suppress(ChangedError):
        _end_leftovers(job, journal)
        filed = read_if_report(job.folder, job.path)
        filed = filed if filed and filed.report.digest == job.digest else None
        found = survey(job.folder, job.repo, filed, journal.record, job.ledger, time.time(), job.match_cache)
        if found.progress is None:
            journal.discard()
        if filed and found.need is Need.MOVE:
            complete_move(job.folder, filed)
            if job.repo.trusted:
                learn(job.repo, filed, job.ledger.history)
            log.info("archived", repo=job.repo.path, file=filed.report.name, cause="it was finished already")
        if found.need is not Need.WORK or found.lane is not job.lane:
            return None
        # Better to find out now than after a playbook has run.
        job.folder.require_writable(TOP, PENDING, RESOLVED)
        claim = Claim(job.folder, journal)
        try:
            progress = dataclasses.replace(found.progress or Progress(since=time.time()), owner=tree.new_owner())
            if filed:
                seen_at, error_fingerprint = min(filed.arrived_at, time.time()), found.plan.match_cache.fingerprint
                job.ledger.history.record_seen(job.repo.path, filed.report, seen_at, filed.filed_at, error_fingerprint)
            claim.begin(filed, progress, notes.WORKING, new_attempt=not progress.not_before)
            ending = climb(job, claim, found.plan)
            return _finish(job, claim, found.plan, ending) if ending else None
        except BaseException:
            claim.restore()
            raise
    return None


def _finish(job: Job, claim: Claim, plan: Plan, ending: Outcome) -> Outcome | None:
    report, ending, now = claim.report, _with_the_past(job, claim, plan, ending), time.time()
    if claim.finish(ending, lambda: _make_known(job, report, plan, ending, now)):
        return ending
    log.info("superseded", repo=job.repo.path, error_id=report.error_id, cause="somebody else finished or removed it")
    return None


def _make_known(job: Job, report: Report, plan: Plan, ending: Outcome, now: float) -> None:
    # The answer is given. A ledger that cannot take it costs only what we would have remembered.
    with contextlib.suppress(ResolverdError):
        job.ledger.history.finish(job.key, ending, now, plan.particulars)
    about = {"repo": job.repo.path, "error_id": report.error_id}
    log.info(ending.status, **about, playbook=ending.playbook, proof=ending.proof, reason=ending.reason)
    if not plan.is_self_test:
        job.outbox_writer.finished(job.repo.path, job.key, report, ending)
    # The repo's next report needs this answer on record, but need not wait while the files are put away.
    job.release_checkout()


def _with_the_past(job: Job, claim: Claim, plan: Plan, ending: Outcome) -> Outcome:
    lines, is_reminder = [ending.notes], ending.playbook == EARLIER_FIX and not ending.reason
    regressed = plan.recurs if not is_reminder else None
    if regressed:
        lines.append(describe_recurrence(regressed))
    if ending.reason not in (None, Reason.UNTRUSTED, Reason.CANCELLED) and not ending.duplicate_of:
        lines += [f"Known answer: {each}" for each in known_answers(job.ledger, claim.report, job.key)]
    return dataclasses.replace(ending, notes="\n".join(lines), regression_of=regressed.key if regressed else None)


def _clear_checkout(job: Job) -> None:
    """A killed resolverd's locks are free at once, but its commands run on, and its landing may be half made."""
    if job.checkout and (owner := job.checkout.previous_owner()):
        tree.end_all_of(owner)
        job.checkout.record_owner(0)
    if job.checkout and job.repo.trusted:
        landing_journal.roll_back(job.repo.path)


def _end_leftovers(job: Job, journal: ClaimFile) -> None:
    if journal.record and (progress := journal.record.progress).owner:
        tree.end_all_of(progress.owner)
        rescue_newer(job.folder, journal.record)
        job.ledger.attempts.end(job.key, "interrupted", "resolverd was killed")
        journal.save(dataclasses.replace(progress, owner=None, not_before=0, interruptions=progress.interruptions + 1))
