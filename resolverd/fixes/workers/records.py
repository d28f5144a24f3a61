"""Home's records of a job. The runner writes the request, and the thread that follows it writes the status."""

import importlib.util
from dataclasses import dataclass
from typing import Literal

from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.reports.fix_stage import FixStage
from resolverd.state.records import RecordStore

NO_SDK = "Temporal's SDK is not installed; install resolverd with its extra: pip install '.[temporal]'"
# After "lost" a fixer may have run. After the last three, nothing was paid for.
Ending = Literal["answered", "lost", "not-taken", "no-fixer", "withdrawn"]


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    key: str
    repo: str
    folder: str
    path: str
    digest: str
    playbook: str
    # As JSON. A job is seen through on the server that it was sent to, whatever the config says by then.
    temporal: dict[str, object]
    first_commit: str
    # 1 is the most urgent.
    priority: int
    # The packed `Job`.
    job: str
    kind: str
    # The day's cap, on reaching which a job that has not started is withdrawn.
    most_usd: float | None
    # What it was made from, and its row in the budget.
    commit: str
    snapshot: str
    start: str
    branch: str
    head: str | None
    run: int | None

    @property
    def settings(self) -> TemporalSettings:
        return TemporalSettings.model_validate(self.temporal)


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    # It may have reached the server, and the server has said that it did.
    may_exist: bool = False
    exists: bool = False
    worker: str = ""
    doing: str = "waiting for a worker"
    # The server has been silent for so long that `once` should not wait for it.
    is_cut_off: bool = False
    ending: Ending | None = None
    # The packed `Answer`, or else why there is none.
    answer: str = ""
    why: str = ""
    # Its cost is in the ledger.
    is_settled: bool = False


class Jobs:
    """By the workflow's id."""

    def __init__(self, state: StateDir) -> None:
        self.state = state
        self.requests = RecordStore(state, "job", JobRequest)
        self.statuses = RecordStore(state, "job-status", JobStatus)

    def status(self, name: str) -> JobStatus:
        return self.statuses.get(name) or JobStatus()

    def is_pending(self, name: str) -> bool:
        return self.requests.path(name).exists() and self.status(name).ending is None

    def forget(self, name: str) -> None:
        self.requests.remove(name)
        self.statuses.remove(name)


def has_sdk() -> bool:
    return importlib.util.find_spec("temporalio") is not None


def job_status(state: StateDir, stage: FixStage) -> JobStatus | None:
    """Returns how a report's job stands, while it is with the workers."""
    jobs = Jobs(state)
    return jobs.status(stage.job) if stage.job and jobs.is_pending(stage.job) else None
