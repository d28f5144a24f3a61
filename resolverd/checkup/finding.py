"""What a checkup finds, and what its process is asked and answers. The daemon imports only this module."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto


class Stage(IntEnum):
    """The order in which remedies are applied, since each may need those before it."""

    FILES = auto()
    INSTALL = auto()
    GENERATE = auto()
    BUILD = auto()


@dataclass(frozen=True, kw_only=True)
class Finding:
    # Such as "node-dependencies". Programs may rely on it.
    kind: str
    # The evidence: a clause, with no full stop.
    message: str
    # The next step: a sentence, with no full stop, since it may end in a command.
    remedy: str
    # The error points to it. Otherwise it only could be the cause.
    is_cause: bool = False
    # A package is at another version than the repo wants, and the failing code, if there is any, imports it.
    is_loaded: bool = False
    # If it is the cause, no change to the code would help.
    needs_no_fixer: bool = False
    # The fault is in the call, not in the repo.
    is_slip: bool = False
    # resolverd can apply the remedy safely.
    fixable: bool = False
    # Its words hold nothing of the error's or the command's, only names and versions that the repo has.
    is_own_words: bool = False

    @property
    def is_final(self) -> bool:
        return self.is_cause and (self.needs_no_fixer or self.is_slip)


@dataclass(frozen=True, kw_only=True)
class Fix:
    """How resolverd applies a remedy. Its functions raise StepFailed, as a recipe's steps do."""

    # The packaged playbook whose work this is. Turning that off, or replacing it, turns this off.
    playbook: str
    stage: Stage
    # Returns what it did, for the notes.
    apply: Callable[[], str]
    require_safe: Callable[[], None] = lambda: None
    # Shows that what the error missed is there now. With no command to retry, only a fix that has this is applied.
    confirm: Callable[[], None] | None = None


@dataclass(frozen=True, kw_only=True)
class Mendable(Finding):
    """A finding with the means to apply its remedy."""

    fix: Fix


@dataclass(frozen=True, kw_only=True)
class Request:
    mend: bool = False
    # A command will be run afterwards, which decides.
    can_retry: bool = False
    # The playbooks whose remedies may be applied, and the remedies that have been already.
    playbooks: tuple[str, ...] = ()
    applied: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Examination:
    # As the checkout is at the end, the likeliest cause first.
    findings: list[Finding] = field(default_factory=list)
    # Whether `mend` would apply anything.
    can_mend: bool = False
    # The remedies that were tried, what each that worked did, and why any other did not.
    applied: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    # Why some of the checkout could not be examined.
    gaps: list[str] = field(default_factory=list)
