"""Lets `once` skip its run when nothing has changed since a full run that found nothing to do or to wait for.

A full run leaves the list of what it depends on. The next looks at all that before it begins, and if it too is idle,
stores what it saw. So a change made during a run is never taken for one that the run has dealt with.

This is read before click, pydantic and YAML are imported. It is in the user's cache, as `state_dir` is not yet known.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import resolverd
from resolverd.config.discovery import PatternMatches, current_repo, is_pattern
from resolverd.util.files import is_recent, stamp_of, write_atomically
from resolverd.util.worktrees import main_checkout, worktrees_of

# Pruning waits for a full run, as does any change that a disk hides. A reporter waits five minutes.
_TRUSTED_SECONDS = 210
_KEPT_SECONDS = 24 * 3600
# Not all of them, since systemd and cron set some anew for each run.
_VARIABLES = re.compile(r"HOME|PATH|TZ|LANG|LC_\w+|XDG_\w+_HOME|PYTHON\w+|RESOLVERD_\w+")


class Inputs(NamedTuple):
    """What a run depends on. None of it need exist."""

    # Paths and patterns, as they were named.
    repos: list[str]
    files: list[str]
    # Each with all that is directly in it.
    folders: list[str]


class IdleRecord:
    """The record for this process's arguments, folder, variables and user. Make it before anything else is read."""

    def __init__(self) -> None:
        self._file: Path | None = None
        self._inputs: Inputs | None = None
        self._seen: str | None = None
        self._began = time.time()
        self.still_holds = False
        # Whatever is wrong with the record, a full run does without it.
        with contextlib.suppress(Exception):
            self._file = _record_file()
            stored = json.loads(self._file.read_bytes())
            self._inputs = Inputs(**stored["inputs"])
            self._seen = _look_at(self._inputs)
            is_fresh = 0 <= self._began - stored["began"] < _TRUSTED_SECONDS
            self.still_holds = is_fresh and self._seen is not None and self._seen == stored["seen"]

    def renew(self, inputs: Inputs) -> None:
        """Records that a full run was idle."""
        if self._file is None:
            return
        seen = self._seen if inputs == self._inputs else None
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            record = {"began": self._began, "seen": seen, "inputs": inputs._asdict()}
            write_atomically(self._file, json.dumps(record).encode())
            for other in self._file.parent.glob("once-*.json"):
                if self._began - other.stat().st_mtime > _KEPT_SECONDS:
                    other.unlink()


def _record_file() -> Path:
    variables = sorted(each for each in os.environ.items() if _VARIABLES.fullmatch(each[0]))
    program = (sys.executable, resolverd.__file__, resolverd.__version__)
    name = _hash((program, sys.argv[1:], os.getcwd(), current_repo(), variables, os.geteuid(), os.getgroups()))
    cache = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(cache) if os.path.isabs(cache) else Path.home() / ".cache") / f"resolverd/once-{name}.json"


def _look_at(inputs: Inputs) -> str | None:
    """Returns a hash of how the inputs stand, or None if one has changed too lately for its next change to show."""
    stamps = []
    for path in _paths(inputs):
        if (stamp := stamp_of(path)) and is_recent(stamp):
            return None
        stamps.append((path, stamp))
    return _hash(stamps)


def _paths(inputs: Inputs) -> Iterator[str]:
    yield resolverd.__file__
    yield from inputs.files
    for folder in inputs.folders:
        yield folder
        with contextlib.suppress(OSError):
            yield from (f"{folder}/{name}" for name in sorted(os.listdir(folder)))
    for named in inputs.repos:
        for found in PatternMatches(named).repos if is_pattern(named) else [named]:
            repo = Path(os.path.realpath(found))
            yield from map(str, filter(None, (repo, main_checkout(repo), *worktrees_of(repo))))


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
