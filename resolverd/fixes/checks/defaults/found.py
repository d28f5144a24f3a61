"""The checks that were found in one project."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BUILD, TEST = "build", "test"


@dataclass(frozen=True)
class Project:
    root: Path
    # The root, or a folder directly in it.
    folder: Path
    # What its checks inherit.
    variables: Mapping[str, str]
    trusted: bool


@dataclass(frozen=True)
class Found:
    # Commands by name, in the order in which they run.
    checks: dict[str, str] = field(default_factory=dict)
    # The commands that people type for these checks, and that a report may therefore name, though they are no check.
    # Each has the names of the checks that it runs as its steps, the tests first.
    usual: dict[str, Sequence[str]] = field(default_factory=dict)

    def keeping_whole(self, command: str) -> dict[str, str]:
        """Returns the checks, with that command in place of those that are its steps."""
        steps = self.usual.get(command, ())
        return {name: command if name in steps else each for name, each in self.checks.items() if name not in steps[1:]}

    def joined(self, other: "Found", label: str) -> "Found":
        """Adds the other's checks. One whose name is taken is called by the label."""
        names = {name: name for name in other.checks}
        for name in names.keys() & self.checks.keys():
            names[name] = label if name == TEST and label not in self.checks else f"{label}-{name}"
        return Found(
            self.checks | {names[name]: command for name, command in other.checks.items()},
            self.usual | {command: [names[name] for name in steps] for command, steps in other.usual.items()},
        )

    def inside(self, folder: str) -> "Found":
        """Returns them as they are run from the folder above."""
        enter = f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && "
        return Found(
            {f"{folder}/{name}": enter + command for name, command in self.checks.items()},
            {enter + command: [f"{folder}/{name}" for name in steps] for command, steps in self.usual.items()},
        )
