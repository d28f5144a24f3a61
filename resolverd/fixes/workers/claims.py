"""What the thread that follows a job asks of its report and of the budget, and writes to the report's notes."""

import contextlib
import time
from pathlib import Path

from resolverd.config.repo_lists import RepoList
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.workers.records import JobRequest, JobStatus
from resolverd.reports.folder.claim import Claim
from resolverd.reports.folder.claim_file import ClaimFile, peek
from resolverd.reports.folder.files import open_folder
from resolverd.reports.notes import working
from resolverd.state.ledger.ledger import Ledger


def is_wanted(name: str, request: JobRequest) -> bool:
    """Whether the report's claim still names the job. So a job is dismissed however its report ends."""
    # A repo that is out of reach just now is no reason to throw a paid run away.
    with contextlib.suppress(ResolverdError, OSError):
        if not (folder := open_folder(Path(request.folder), Path(request.repo))):
            return False
        with folder:
            claim = peek(folder, request.digest)
        return bool(claim and claim.record and claim.record.progress.stage.job == name)
    return True


def may_start(state: StateDir, request: JobRequest) -> bool:
    """Whether a job that is still queued may be paid for. Its repo may have been paused since, or the money spent."""
    if RepoList(state, "paused").covers(Path(request.repo)):
        return False
    if request.most_usd is None:
        return True
    with contextlib.closing(Ledger(state)) as ledger:
        return ledger.budget.spent(request.kind, time.time())[1] < request.most_usd


def in_words(status: JobStatus) -> str:
    return f"on the worker {status.worker}, {status.doing}" if status.worker else status.doing


def say_progress(name: str, request: JobRequest, words: str) -> bool:
    """Returns False if somebody else holds the claim."""
    if not (folder := open_folder(Path(request.folder), Path(request.repo))):
        return True
    with folder, ClaimFile.take(folder, request.digest) or contextlib.nullcontext() as file:
        if file and file.record and file.record.progress.stage.job == name:
            Claim(folder, file).say(working(f"{request.playbook}: {words}."))
        return file is not None
