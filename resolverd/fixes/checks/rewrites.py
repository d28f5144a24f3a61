"""Which of the repo's files the checks rewrite, as seen in a workspace."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.errors import ResolverdError
from resolverd.util.stored import read_record, write_record

if TYPE_CHECKING:
    from resolverd.fixes.workspace.trees import Difference

# By path: the blobs that a command has made of the file. Such content is generated, and is nobody's work.
Rewrites = Mapping[str, Sequence[str]]
_NAME = "rewrites.json"
_MOST_OUTPUTS = 8


@dataclass(frozen=True, kw_only=True)
class Writes:
    """What one run of a check did to the workspace's files."""

    is_build: bool
    passed: bool
    files: Mapping[str, "Difference"]


def rewrites_in(runs: Sequence[Writes]) -> Rewrites:
    """Returns what those runs rewrote. The first run of each check is the one on the snapshot."""
    first_build = next((run for run in runs if run.is_build), None)
    found: dict[str, list[str]] = {}
    for run in runs:
        for path, (old, new) in run.files.items():
            outputs = found.setdefault(path, [])
            # A build that succeeded and left its output as it was has made the same again.
            if old and run.is_build and first_build and first_build.passed and path not in first_build.files:
                outputs.append(old.oid)
            if new:
                outputs.append(new.oid)
    return found


def recall_rewrites(home: Path) -> Rewrites:
    """Returns what the repo's checks rewrote when they last ran. `home` is the folder of its workspaces."""
    with contextlib.suppress(ResolverdError):  # The next run of the checks writes it afresh.
        return read_record(home / _NAME, dict[str, list[str]], "rewrites") or {}
    return {}


def remember_rewrites(home: Path, seen: Rewrites) -> None:
    """Stores those paths in place of the earlier ones, each with its latest outputs."""
    known = recall_rewrites(home)
    merged = {path: list(dict.fromkeys([*new, *known.get(path, ())]))[:_MOST_OUTPUTS] for path, new in seen.items()}
    if merged != known:
        write_record(home / _NAME, {"rewrites": merged})
