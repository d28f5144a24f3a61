"""How an attempt can end. Each result has a `why`, and a `word` that the ledger stores."""

from dataclasses import dataclass
from typing import ClassVar

from resolverd.reports.notes import lines
from resolverd.reports.outcome import Proof, Reason
from resolverd.state.ledger.history import HistoryEntry


@dataclass(frozen=True, slots=True)
class Done:
    """The playbook mended the fault."""

    word: ClassVar = "done"
    proof: Proof
    # What was done, how we know that it worked, and afterwords such as the cost.
    what: str = ""
    evidence: str = ""
    footnotes: str = ""
    # A running server does not have the fix yet.
    changed_code: bool = False
    # The report's own command has passed, so no other fault can lie behind this one.
    conclusive: bool = False
    # It was done on the chance that it would help, so it counts only if the reporter's retry passes.
    needs_retry: bool = False

    @property
    def why(self) -> str:
        return lines(self.what, self.evidence, self.footnotes)


@dataclass(frozen=True, slots=True)
class Shared:
    """The report's own command ends as the answer to an earlier report of its fault says, so that holds for it too."""

    word: ClassVar = "done"
    why: ClassVar = "its own command bears the earlier answer out"
    earlier: HistoryEntry


@dataclass(frozen=True, slots=True)
class Declined:
    """This is not the fault that the playbook mends."""

    word: ClassVar = "declined"
    why: str
    # Its reason has nothing to do with the error, so the notes leave it out.
    is_aside: bool = False
    # What the checkup takes for the cause, and the next step. The notes open with them.
    cause: str = ""
    remedy: str = ""
    # The error points to that cause.
    is_certain: bool = False
    # No fixer could help with that cause.
    final: bool = False


@dataclass(frozen=True, slots=True)
class Failed:
    word: ClassVar = "failed"
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED
    # No other playbook is tried, because a person must act next.
    final: bool = False
    # The fixer is paused or out of budget, and the report is taken up when it is back.
    paused: bool = False
    # For a fix that awaits review.
    proof: Proof | None = None
    doubts: tuple[str, ...] = ()
    # The checkout changed while it worked on a snapshot, so it cannot say how a retry would end.
    is_outdated: bool = False
    # As in Declined.
    cause: str = ""
    remedy: str = ""
    is_certain: bool = False


@dataclass(frozen=True, slots=True)
class Uncovered:
    """The playbook mended its fault, and the report's own command now fails on another."""

    word: ClassVar = "done"
    why: str
    symptom: str


@dataclass(frozen=True, slots=True)
class Later:
    """The runner wants to be called again at that time. It finds what it saved in `Attempt.progress`."""

    word: ClassVar = "later"
    at: float
    why: str
    # It only needs another lane or a lock, so the report stays in progress.
    at_once: bool = False


@dataclass(frozen=True, slots=True)
class Mishap:
    """Something outside the playbook spoilt the attempt, so it is made again. It counts against `max_attempts`."""

    word: ClassVar = "interrupted"
    why: str


@dataclass(frozen=True, slots=True)
class Unchanged:
    """A finished report was looked at again, and its outcome stands."""

    word: ClassVar = "declined"
    why: str


Result = Done | Shared | Declined | Failed | Uncovered | Later | Mishap | Unchanged
