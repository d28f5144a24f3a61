"""What `make_fix` is given and what it returns, and what passes between it and a fixer in each round."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.run import CheckRunner, Results
from resolverd.fixes.guard.rules import GuardRules
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.reports.report import Report

# A fixer whose change is rejected is told why, and has one more round.
MOST_ROUNDS = 2


@dataclass(frozen=True, kw_only=True)
class Background:
    """What a fixer's brief says besides the error and the checks."""

    # The report's fields, scrubbed.
    fields: Mapping[str, Any] = field(default_factory=dict)
    tried: str = ""
    known_answers: Sequence[str] = ()
    # The playbook's advice, and the kinds of bug that the repo's foundation-config.yaml names.
    advice: str = ""
    bug_classes: Sequence[str] = ()
    # What a reviewer asks for, and the lines that they wrote it on.
    review_request: str = ""
    reviewed_lines: str = ""


@dataclass(frozen=True, kw_only=True)
class FixRequest:
    report: Report
    # The tree that the change is proven against, and the one that the fixer starts from. They differ for a revision.
    snapshot: str
    start: str
    checks: Sequence[Check]
    rules: GuardRules
    require_regression_test: bool
    background: Background = field(default_factory=Background)
    # A cloud agent's work is taken up again at the round that it has reached.
    first_round: int = 1
    last_round: int = MOST_ROUNDS


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a fixer is asked to do in one round."""

    request: FixRequest
    runner: CheckRunner
    # The checks' results on the snapshot.
    before: Results
    # The tree to work on and, in a second round, why it was not accepted.
    tree: str
    rejected: Rejected | None

    @property
    def workspace(self) -> Path:
        return self.runner.workspace.path


@dataclass(frozen=True, kw_only=True)
class Round:
    """How a fixer's round ended. Only the tree is evidence; the rest is for the notes."""

    # None: it is as it was.
    tree: str | None = None
    summary: str = ""
    # In words, for all its rounds so far.
    cost: str = ""
    # What the fixer could not see.
    caveat: str = ""
    # How it ended, if not well, and the end of its output.
    trouble: str = ""
    tail: str = ""
    # Its change is not judged. By the rules for commands, an exit code other than 0 fails whatever was changed.
    failed: bool = False
    # Why it is to be called again later, and why it cannot work at all for now.
    later: str = ""
    unavailable: str = ""
    is_no_bug: bool = False
    needs_person: bool = False


RunRound = Callable[[Task], Round]


@dataclass(frozen=True, kw_only=True)
class FixResult:
    # The snapshot with the change made.
    tree: str
    last_round: Round
    # None: the change was never judged.
    verdict: Proven | Rejected | None
    changed_by_checks: Sequence[str] = ()


@dataclass(frozen=True)
class NothingToFix:
    """A check that stands for the fault passes before any change."""

    why: str
