"""Cleans up after a resolverd that was killed. Its locks came free at once, but its commands may still run."""

from dataclasses import replace

from resolverd.config.repos import Repo
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.saved_work import restore_saved_work
from resolverd.reports.folder.claim import rescue_newer
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.resolver.job import Job
from resolverd.util.locks import OwnedLock
from resolverd.util.process.tree import end_all_of


def recover_checkout(repo: Repo, lock: OwnedLock) -> None:
    """Ends the commands that it left in the checkout, and rolls back a landing that it left half made."""
    if owner := lock.previous_owner():
        end_all_of(owner)
        lock.record_owner(0)
    if repo.trusted:
        restore_saved_work(repo.path)
        journal.roll_back(repo.path)


def recover_claim(job: Job, claim_file: ClaimFile) -> None:
    """Ends the commands that it ran for this report, and counts the interruption."""
    if claim_file.record and (progress := claim_file.record.progress).owner:
        end_all_of(progress.owner)
        rescue_newer(job.folder, claim_file.record)
        job.ledger.attempts.end(job.key, "interrupted", "resolverd was killed")
        claim_file.save(
            replace(progress, owner=None, not_before=0, mishap="", interruptions=progress.interruptions + 1)
        )
