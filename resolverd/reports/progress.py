"""How far the work on a report has come. It is on disk before it is acted on, so that any process can carry on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from resolverd.errors import DamagedError
from resolverd.reports import fix_stage
from resolverd.reports.fix_stage import FixStage, NotStarted
from resolverd.util.stored import validated

_STORED_APART = ("seen_failing", "stage")
# These keys are stored only where they have a value.
_OPTIONAL = ("doubts", "mishap", "remedies", "step", "is_aside", "cause", "remedy", "is_certain", "is_outdated")


@dataclass(frozen=True, kw_only=True, slots=True)
class Tried:
    """An attempt that did not resolve the report."""

    playbook: str
    # None: it declined.
    reason: str | None
    why: str
    output: str = ""
    # As in resolver.results.Failed.
    final: bool = False
    paused: bool = False
    proof: str | None = None
    doubts: tuple[str, ...] = ()
    # It did mend a fault, and the work went on to what lay behind it.
    mended: bool = False
    # Numbers the attempts that uncovered a new fault. Their playbooks may be tried again, on that one.
    step: int = 0
    # As in resolver.results.Declined.
    is_aside: bool = False
    cause: str = ""
    remedy: str = ""
    is_certain: bool = False
    # As in resolver.results.Failed.
    is_outdated: bool = False

    @property
    def label(self) -> str:
        return f"{self.playbook}, step {self.step}" if self.step else self.playbook


@dataclass(frozen=True, kw_only=True, slots=True)
class Progress:
    # When we first took the report up, which is about when its reporter began to wait.
    since: float
    # The mark on the commands of the process that works on it. If it is set and the lock is free, that process died.
    owner: int | None = None
    interruptions: int = 0
    # The cause of the last one, if it was not a kill.
    mishap: str = ""
    not_before: float = 0
    tried: tuple[Tried, ...] = ()
    # The playbook under way; whether it has seen its fault; and how far a code change has come.
    playbook: str | None = None
    seen_failing: bool = False
    stage: FixStage = field(default_factory=NotStarted)
    # Whether the report's own command failed before we changed anything. None: not run yet.
    reproduced: bool | None = None
    # How the report's own command fails now, after a fix that uncovered another fault.
    symptom: str = ""
    # Those that the checkup has applied, and does not apply again.
    remedies: tuple[str, ...] = ()

    def after_attempt(self, *tried: Tried) -> "Progress":
        return replace(self, tried=(*self.tried, *tried), playbook=None, seen_failing=False, stage=NotStarted())

    def to_json(self) -> dict[str, Any]:
        stored = {name: getattr(self, name) for name in self.__slots__ if name not in _STORED_APART}
        tried = [_without_empty(asdict(each)) for each in self.tried]
        handle = fix_stage.to_json(self.stage) | ({"seen_failing": True} if self.seen_failing else {})
        return _without_empty(stored) | {"tried": tried, "handle": handle}

    @classmethod
    def from_json(cls, stored: object, where: str) -> "Progress":
        handle = validated(stored, _WithHandle, where).handle
        try:
            stage = validated(handle, fix_stage.kind_of(handle), where)
        except (KeyError, TypeError):
            raise DamagedError(where, "handle.stage: not a known stage") from None
        assert isinstance(stored, dict)
        return validated(stored | {"stage": stage, "seen_failing": handle.get("seen_failing", False)}, cls, where)


def _without_empty(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if value or key not in _OPTIONAL}


@dataclass(frozen=True)
class _WithHandle:
    handle: Mapping[str, Any]
