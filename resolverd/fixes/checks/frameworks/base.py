"""What a module for one test runner provides."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from resolverd.fixes.checks.frameworks.calls import Call, Edit
from resolverd.fixes.checks.test_result import TestResult

# Ends a selector of which only the start could be kept.
CUT = "…"
# Linux allows 128 KiB for one argument, and a whole script is one.
_MAX_SELECTION_BYTES = 30_000


@dataclass(frozen=True, kw_only=True)
class Request:
    # Where we read the repo's files.
    root: Path
    # Where the runner finds them: with links resolved, as runners print it.
    seen_at: Path
    # Outside the repo, and removed after the run.
    folder: Path
    env: Mapping[str, str]
    calls: Sequence[Call]
    # The check's own pattern for its reports.
    results: str = ""
    # None: every test is wanted. Otherwise those of the wanted tests that are this runner's.
    only: Sequence[TestResult] | None = None

    def relative(self, file: str) -> str:
        return os.path.relpath(file, self.seen_at) if os.path.isabs(file) else file


@dataclass(frozen=True, kw_only=True)
class Plan:
    edits: Sequence[Edit] = ()
    # Added to the end of variables. Each starts with its variable's separator.
    endings: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    # The calls that it knows to be its runner's.
    calls: Sequence[Call] = ()
    is_focused: bool = False
    # The report files that were there before the run, with their times of change.
    old_reports: Mapping[Path, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    # Not scrubbed yet, and ids may repeat. None: the runner started, but ended without reporting on every test.
    tests: Sequence[TestResult] | None
    # The usual output, where the runner printed results in its place.
    output: str | None = None
    # The runner started, but turned down what the plan added.
    is_refused: bool = False


class Framework(Protocol):
    def plan(self, request: Request) -> Plan | None:
        """Returns None if the command cannot be starting this runner."""

    def read(self, request: Request, plan: Plan, output: str) -> Reading | None:
        """Returns None if there is no sign that the runner started."""


def fits(words: Sequence[str]) -> bool:
    """Whether there are words, and room for them on a command line."""
    return 0 < sum(len(word.encode()) + 8 for word in words) <= _MAX_SELECTION_BYTES


def pattern_for(selector: str) -> str:
    """A regular expression that Python, JavaScript and Go read alike."""
    escaped = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", selector.removesuffix(CUT))
    return f"^{escaped}" if selector.endswith(CUT) else f"^{escaped}$"


def refusal(output: str, plan: Plan, complaint: str) -> Reading | None:
    """Finds a usage error that names a flag which the plan added."""
    flags = [word.partition("=")[0] for edit in plan.edits for word in edit.added or () if re.match(r"--?\w", word)]
    lines = re.findall(rf"^.*(?:{complaint}).*$", output, re.MULTILINE)
    return Reading(None, is_refused=True) if any(flag in line for flag in flags for line in lines) else None
