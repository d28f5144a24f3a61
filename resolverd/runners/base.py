"""What a runner is given and what it may answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from resolverd.outcome import Proof, Reason

if TYPE_CHECKING:
    from resolverd.runners.attempt import Attempt


@dataclass(frozen=True, slots=True)
class Done:
    proof: Proof
    # What was done, then how we know that it worked.
    account: str


@dataclass(frozen=True, slots=True)
class Declined:
    why: str


@dataclass(frozen=True, slots=True)
class Failed:
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED


@dataclass(frozen=True, slots=True)
class Later:
    """Call the runner again at that time. It finds what it remembered in `Attempt.handle`."""

    at: float
    why: str


Result = Done | Declined | Failed | Later


class Runner(Protocol):
    def __call__(self, attempt: "Attempt") -> Result: ...
