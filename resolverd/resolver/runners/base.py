"""What a runner is given and what it may answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from resolverd.reports.outcome import Proof, Reason

if TYPE_CHECKING:
    from resolverd.resolver.runners.attempt import Attempt


@dataclass(frozen=True, slots=True)
class Done:
    proof: Proof
    # What was done, then how we know that it worked.
    account: str
    # A running server does not have the fix yet.
    changed_code: bool = False
    # The report's own command has passed, so nothing can lie behind this fault.
    conclusive: bool = False


@dataclass(frozen=True, slots=True)
class Declined:
    why: str


@dataclass(frozen=True, slots=True)
class Failed:
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED
    # The climb ends here: what is left to do is a person's.
    final: bool = False
    # The fixer is paused or out of budget, and the report is taken up when it is back.
    paused: bool = False
    # For a fix that awaits review.
    proof: Proof | None = None


@dataclass(frozen=True, slots=True)
class Uncovered:
    """The playbook mended its fault, and the report's own command now fails on another."""

    why: str
    symptom: str


@dataclass(frozen=True, slots=True)
class Later:
    """Call the runner again at that time. It finds what it remembered in `Attempt.handle`."""

    at: float
    why: str
    # It only needs another lane or a lock, so the report stays in progress.
    at_once: bool = False


Result = Done | Declined | Failed | Uncovered | Later


class Runner(Protocol):
    def __call__(self, attempt: "Attempt") -> Result: ...
