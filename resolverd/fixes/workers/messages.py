"""What passes between home and a worker. All of it is data: a worker runs only the commands of its own config."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from resolverd.config.playbook import FixerKind
from resolverd.fixes.request import Background, Round
from resolverd.util.stored import dump_record

# The server refuses a payload of 2 MiB, and a bundle grows by a third as text.
MAX_BUNDLE_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 1_900_000


@dataclass(frozen=True, kw_only=True)
class Job:
    kind: FixerKind
    playbook: str
    # The report's file name. Its scrubbed fields are in the background.
    report_name: str
    background: Background
    # Its last commit has the tree to start from. The first, which may be the same, has the snapshot.
    bundle: str
    snapshot: str
    require_regression_test: bool
    # What is left of the day's budget.
    rounds: int
    usd_left: float
    # The playbook's own, in place of the fixer's.
    timeout: float | None = None
    # What the playbook's pattern captured.
    groups: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Answer:
    """How the work on a job stands. A worker stores one after every round, so that a restart loses none."""

    worker: str
    sandbox: str = ""
    # None: the first has not ended.
    last_round: Round | None = None
    # The change, on top of the job's bundle. Empty if there is none.
    bundle: str = ""
    # How many were started, and what they cost if the fixer says.
    rounds: int = 0
    usd: float | None = None
    # The kind of failure that keeps the fixer from working at all, and its words.
    outage: tuple[str, str] | None = None
    log: str = ""


@dataclass(frozen=True)
class Progress:
    worker: str
    doing: str
    # Its fixer has started, so the job can no longer be taken back.
    is_paid_for: bool = False


def packed(message: Job | Answer) -> bytes:
    return dump_record(asdict(message))
