"""How far a report's climb has come. It is on disk before it is acted on, so that any process can carry on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True, slots=True)
class Tried:
    """A playbook that did not resolve the report."""

    playbook: str
    # None: it declined.
    reason: str | None
    why: str
    output: str = ""
    # As in runners.base.Failed.
    final: bool = False
    paused: bool = False
    proof: str | None = None
    # It did mend a fault, and the climb went on to what lay behind it.
    mended: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Progress:
    # When we first took the report up, which is about when its reporter began to wait.
    since: float
    # Set while a process works on it: the mark on its commands. Still set with the lock free, that process died.
    owner: int | None = None
    interruptions: int = 0
    not_before: float = 0
    tried: tuple[Tried, ...] = ()
    # The playbook under way, and what its runner needs in order to go on.
    playbook: str | None = None
    handle: Mapping[str, Any] = field(default_factory=dict)
    # Whether the report's own command failed before we changed anything. None: not run yet.
    reproduced: bool | None = None
    # How the report's own command fails now, after a fix that uncovered another fault.
    symptom: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__} | {"tried": list(map(asdict, self.tried))}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Progress":
        return cls(
            since=float(stored["since"]),
            owner=None if stored["owner"] is None else int(stored["owner"]),
            interruptions=int(stored["interruptions"]),
            not_before=float(stored["not_before"]),
            tried=tuple(Tried(**each) for each in stored["tried"]),
            playbook=stored["playbook"],
            handle=dict(stored["handle"]),
            reproduced=stored["reproduced"],
            symptom=str(stored.get("symptom", "")),
        )
