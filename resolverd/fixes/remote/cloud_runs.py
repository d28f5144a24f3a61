"""A cloud agent's work on one report. The runner writes the errand, and the lookout its sighting, so neither waits."""

from dataclasses import dataclass, field

from resolverd.config.state_dir import StateDir
from resolverd.state.records import RecordStore


@dataclass(frozen=True, kw_only=True)
class CloudRequest:
    agent_id: str
    key: str
    repo: str
    folder: str
    path: str
    digest: str
    api_url: str
    poll_interval: float
    repository: str
    # The branch to start from, and where that stood.
    ref: str
    base: str
    # It is one that we pushed for the purpose, and remove afterwards.
    owns_ref: bool
    model: str | None
    # One for each round so far.
    prompts: list[str]
    # Goes up whenever the runner wants to hear again.
    turn: int
    asked_at: float
    timeout: float
    # The round's row in the budget.
    run: int | None
    # For the notes: what the cloud could not see.
    caveat: str


@dataclass(kw_only=True)
class CloudStatus:
    turn: int = 0
    round: int = 1
    # When the lookout took this turn up, which after a crash is long after it was asked for.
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
    branch: str = ""
    # The runner has something to act on: the run has ended, or one of the next two is set.
    is_over: bool = False
    trouble: str = ""
    # "login", "quota", "network" or "rate limit" pause the agent. "set-up" is this repo's alone.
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
        """Never sent, or looked for since and not found."""
        return not self.may_exist or (self.round == 1 and self.is_absent)

    def start_of(self, errand: CloudRequest) -> float:
        return max(errand.asked_at, self.began_at)

    @property
    def is_locked_out(self) -> bool:
        """The run goes on, or is done, but our key no longer shows it to us."""
        return self.obstacle == "login" and self.may_exist


class CloudRuns:
    def __init__(self, state: StateDir) -> None:
        self.requests, self.statuses = (
            RecordStore(state, "errand", CloudRequest),
            RecordStore(state, "sighting", CloudStatus),
        )

    def all(self) -> list[CloudRequest]:
        return list(filter(None, map(self.requests.get, self.requests.names())))

    def final_status(self, errand: CloudRequest) -> CloudStatus | None:
        seen = self.statuses.get(errand.agent_id)
        return seen if seen and seen.turn == errand.turn and seen.is_over else None

    def is_pending(self, agent_id: str) -> bool:
        return (errand := self.requests.get(agent_id)) is not None and self.final_status(errand) is None

    def forget(self, agent_id: str) -> None:
        self.requests.remove(agent_id)
        self.statuses.remove(agent_id)
