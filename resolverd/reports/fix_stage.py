"""The life of a fix: its stages, the moves between them, and how a claim stores them.

A fix that awaits review has no claim, and so no stage. Its report is claimed again at Merged, Publishing or Revising.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class _Stage:
    """What a stage hands on to the next."""

    # A fixer was started, so starting over would pay again.
    launched: bool = False
    # The id of the cloud agent, which is kept alive for as long as a claim names it.
    agent: str | None = None
    # The id of the job for a team's workers, which is kept alive likewise.
    job: str | None = None
    # The id of the reviewer's request that is being answered, and the pull request's commit that the answer follows.
    request: str | None = None
    tip: str | None = None

    @property
    def is_elsewhere(self) -> bool:
        """Whether the work may be going on while nobody holds the claim."""
        return bool(self.agent or self.job)


@dataclass(frozen=True, kw_only=True)
class NotStarted(_Stage):
    """Nothing has been paid for or proven."""


@dataclass(frozen=True, kw_only=True)
class Fixing(_Stage):
    """The hook or an agent is at work on this machine."""


@dataclass(frozen=True, kw_only=True)
class Revising(_Stage):
    """As Fixing, but on a pull request's branch, at a reviewer's request."""

    request: str


@dataclass(frozen=True, kw_only=True)
class InCloud(_Stage):
    """A cloud agent is at work, and the report holds no worker."""

    agent: str


@dataclass(frozen=True, kw_only=True)
class OnWorker(_Stage):
    """A team's worker has the job, or is awaited. If none took it, the fixer on this machine is at work."""

    job: str


@dataclass(frozen=True, kw_only=True)
class ReadyToLand(_Stage):
    """The fix is proven and stored, and waits for the checkout's lock."""


@dataclass(frozen=True, kw_only=True)
class Publishing(_Stage):
    """The poller is updating the pull request, and the reporter is to be told how that stands."""

    proposed_at: float = 0


@dataclass(frozen=True, kw_only=True)
class Merged(_Stage):
    """A person has brought the fix into the checkout, where it is to be checked again."""

    # The key of the report that the fix was made for, if this duplicate confirms it in that one's place.
    heir_of: str | None = None
    # Its files have changed, but do not have all its lines, so only its proving check can tell.
    is_edited: bool = False


FixStage = NotStarted | Fixing | Revising | InCloud | OnWorker | ReadyToLand | Publishing | Merged
# The stages that have a stored fix, and need no fixer.
HasFix = ReadyToLand | Publishing | Merged

# The stages before the proof. A fix goes back to one if its record is not found, as under another state_dir.
_IN_MAKING = (NotStarted, Fixing, Revising, InCloud, OnWorker)
TRANSITIONS: Mapping[type[FixStage], tuple[type[FixStage], ...]] = {
    NotStarted: (Fixing, InCloud, OnWorker, ReadyToLand),
    Fixing: (Fixing, InCloud, OnWorker, ReadyToLand),
    Revising: (Revising, InCloud, OnWorker, ReadyToLand, Publishing),
    InCloud: (InCloud, ReadyToLand, Publishing),
    OnWorker: (OnWorker, InCloud, Fixing, Revising, ReadyToLand, Publishing),
    ReadyToLand: (Publishing, *_IN_MAKING),
    Publishing: _IN_MAKING,
    Merged: _IN_MAKING,
}

# The stored word for each stage that has one. The others are known by their keys.
_WORDS: Mapping[type[FixStage], str] = {ReadyToLand: "landing", Publishing: "proposed", Merged: "merged"}


def advanced(stage: FixStage, to: type[FixStage], **changes: Any) -> FixStage:
    """Returns the next stage. Raises ValueError for a move that is not in the table."""
    if to not in TRANSITIONS[type(stage)]:
        raise ValueError(f"a fix cannot go from {type(stage).__name__} to {to.__name__}")
    return to(**{field.name: getattr(stage, field.name) for field in fields(_Stage)} | changes)


def in_making(stage: FixStage, **changes: Any) -> FixStage:
    """Returns the stage before the proof that this one becomes with those changes."""
    return advanced(stage, kind_of(to_json(stage) | changes | {"stage": None}), **changes)


def to_json(stage: FixStage) -> dict[str, Any]:
    return {key: value for key, value in (asdict(stage) | {"stage": _WORDS.get(type(stage))}).items() if value}


def kind_of(stored: Mapping[str, Any]) -> type[FixStage]:
    """Returns the class of a stored stage. Raises KeyError for a word that it does not know."""
    if stored.get("stage"):
        return {word: kind for kind, word in _WORDS.items()}[stored["stage"]]
    by_key = (("agent", InCloud), ("job", OnWorker), ("request", Revising), ("launched", Fixing))
    return next((kind for key, kind in by_key if stored.get(key)), NotStarted)
