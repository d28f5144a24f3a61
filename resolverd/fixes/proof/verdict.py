"""What the proof concludes. A proven change lands if it has no doubts, and otherwise goes to review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from resolverd.fixes.checks.results import CheckSummary
from resolverd.fixes.checks.run import Focus
from resolverd.reports.outcome import Proof, Reason


@dataclass(frozen=True, kw_only=True)
class Proven:
    proof: Proof
    # For the notes.
    how: str
    # The checks that proved it, each with the tests that did. They are run again after landing.
    proving: Focus
    # Phrases that follow "because".
    doubts: Sequence[str] = ()
    # By command: the checks that fail with the change only as they did without it.
    still_failing: Mapping[str, CheckSummary] = field(default_factory=dict)
    # By name: how many tests each check ran before the change, if it says.
    tests_before: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Rejected:
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED
    # The checks are missing or do not start, so another round could not end differently.
    hopeless: bool = False
