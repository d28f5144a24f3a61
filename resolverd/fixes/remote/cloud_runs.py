"""The records of a cloud run. The runner writes the request and the poller the status, so no worker blocks on HTTP."""

import contextlib
from dataclasses import dataclass, field

from resolverd.config.state_dir import StateDir
from resolverd.errors import DamagedError
from resolverd.state.records import RecordStore

# The turn of a status whose agent is being cancelled and archived.
DISMISSING = -1


@dataclass(frozen=True, kw_only=True)
class CloudRequest:
    """What a cloud agent is to do for one report."""

    agent_id: str
    key: str
    repo: str
    folder: str
    path: str
    digest: str
    api_url: str
    poll_interval: float
    repository: str
    # The branch to start from, and its commit.
    ref: str
    base: str
    # We pushed that branch for this run, and remove it afterwards.
    owns_ref: bool
    model: str | None
    # One for each round so far.
    prompts: list[str]
    # Goes up each time that the runner asks for a new status.
    turn: int
    asked_at: float
    timeout: float
    # The round's row in the budget.
    run: int | None
    # For the notes: what the cloud could not see.
    caveat: str


@dataclass(kw_only=True)
class CloudStatus:
    """What the poller knows of a request's run."""

    # The request's turn that this is about, or DISMISSING.
    turn: int = 0
    round: int = 1
    # When the poller began this turn, which after a crash is long after it was asked for.
    began_at: float = 0
    run_id: str = ""
    earlier_runs: list[str] = field(default_factory=list)
    # Of this round's prompt: how often it may have arrived, when last, and whether we have since seen that it had not.
    sends: int = 0
    sent_at: float = 0
    is_absent: bool = False
    status: str = ""
    url: str = ""
    result: str = ""
    # Cursor names one even if nothing was pushed to it.
    branch: str = ""
    # The runner has something to act on: the run has ended, or one of the next two is set.
    is_over: bool = False
    trouble: str = ""
    # "login", "account", "quota", "network" or "rate limit" pause the agent. "set-up" is this repo's alone.
    obstacle: str = ""
    is_cancelled: bool = False
    failures: int = 0
    last_error: str = ""
    polled_at: float = 0

    @property
    def may_exist(self) -> bool:
        return bool(self.run_id or self.earlier_runs or self.sends)

    @property
    def is_unlaunched(self) -> bool:
        """Whether the launch was never sent, or the agent has since been looked for and not found."""
        return not self.may_exist or (self.round == 1 and self.is_absent)

    @property
    def is_locked_out(self) -> bool:
        """Whether a run exists that our key no longer gives access to."""
        return self.obstacle in ("login", "account") and self.may_exist

    def start_of(self, request: CloudRequest) -> float:
        return max(request.asked_at, self.began_at)

    def is_final_for(self, request: CloudRequest) -> bool:
        return self.turn == request.turn and self.is_over

    def end(self, trouble: str, obstacle: str = "") -> None:
        self.is_over, self.trouble, self.obstacle = True, trouble, obstacle


@dataclass(frozen=True)
class Charges:
    """The dollars charged for each of an agent's runs. Not in the status, which older releases read key for key."""

    by_run: dict[str, float]


class CloudRuns:
    """The stored requests and statuses, by agent id."""

    def __init__(self, state: StateDir) -> None:
        self.requests = RecordStore(state, "errand", CloudRequest)
        self.statuses = RecordStore(state, "sighting", CloudStatus)
        self.charges = RecordStore(state, "charges", Charges)

    def locked_out(self, key: str) -> CloudRequest | None:
        """Returns the report's run that our key lost access to. Raises if an unreadable record could be that run's."""
        requests, statuses = dict(self.requests.read_all()), dict(self.statuses.read_all())
        for name in self.requests.names():
            is_another_reports = name in requests and requests[name].key != key
            if is_another_reports or (name in statuses and not statuses[name].is_locked_out):
                continue
            # Read again, so that this time an unreadable one raises.
            status = self.statuses.get(name)
            if status and (request := self.requests.get(name)) and status.is_final_for(request):
                return request
        return None

    def final_status(self, request: CloudRequest) -> CloudStatus | None:
        """Returns the status once the runner has something to act on."""
        status = self.statuses.get(request.agent_id)
        return status if status and status.is_final_for(request) else None

    def charges_of(self, agent_id: str) -> dict[str, float]:
        """A record that cannot be read counts as no price, which must not cost the fix."""
        with contextlib.suppress(DamagedError):
            return (self.charges.get(agent_id) or Charges({})).by_run
        return {}

    def is_pending(self, agent_id: str) -> bool:
        return (request := self.requests.get(agent_id)) is not None and self.final_status(request) is None

    def forget(self, agent_id: str) -> None:
        self.charges.remove(agent_id)
        self.requests.remove(agent_id)
        self.statuses.remove(agent_id)
