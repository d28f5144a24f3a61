"""Finds the running daemons. Each keeps a file in state_dir locked, and describes itself in it."""

import contextlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from resolverd import __version__
from resolverd.config.repos import Setup
from resolverd.config.salvage import outline_of
from resolverd.config.state_dir import StateDir
from resolverd.errors import DamagedError
from resolverd.util import locks
from resolverd.util.process.table import if_known
from resolverd.util.spelling import real_path
from resolverd.util.stored import parse_json, validated


@dataclass(frozen=True, kw_only=True)
class Daemon:
    pid: int
    version: str
    started_at: float
    # The repos that it was given as arguments, if any.
    repos: Sequence[str]
    # Its config file, and when that had last changed as it was loaded.
    config: str
    config_time: int
    # See `outline_of`. A release that did not follow edits has none.
    outline: Mapping[str, Any] = field(default_factory=dict)
    # Why it has not taken up an edit.
    problems: Sequence[str] = ()

    def has_config(self, file: Path) -> bool:
        return real_path(self.config) == real_path(file)


class DaemonFile:
    """This daemon's own file."""

    def __init__(self) -> None:
        self._started_at = time.time()
        self._file: Path | None = None
        self._stream: IO[str] | None = None
        self._described: tuple[Setup, list[str]] | None = None

    def refresh(self, setup: Setup) -> None:
        """Writes the file if it is missing or out of date: state_dir can be deleted, or changed by a reload."""
        file = setup.state.path / "daemons" / f"{os.getpid()}.json"
        is_ours = file == self._file and file.exists()
        if is_ours and self._described == (setup, setup.problems):
            return
        daemon = Daemon(
            pid=os.getpid(),
            version=__version__,
            started_at=self._started_at,
            repos=setup.arguments,
            config=str(setup.config.file),
            config_time=setup.config_time,
            outline=outline_of(setup.config),
            problems=setup.problems,
        )
        # Not being seen by `status` is no reason to stop resolving.
        with contextlib.suppress(OSError):
            self._replace(file, daemon) if is_ours else self._create(setup.state, file, daemon)
            self._described = setup, list(setup.problems)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._stream or contextlib.nullcontext():
            if self._file:
                self._file.unlink()
        self._file = self._stream = None

    def _create(self, state: StateDir, file: Path, daemon: Daemon) -> None:
        self.close()
        state.folder("daemons")
        _remove_stale_files(state)
        # An empty one was left by a killed daemon with our pid, as in a container. Any other is not ours.
        is_empty = file.is_file() and not file.is_symlink() and not file.stat().st_size
        self._file, self._stream = file, file.open("w" if is_empty else "x")
        _lock_and_write(self._stream, daemon)

    def _replace(self, file: Path, daemon: Daemon) -> None:
        """Leaves no moment in which a reporter would find no daemon."""
        staged = file.with_name(f".{file.stem}-{time.time_ns()}.new")
        with contextlib.ExitStack() as on_failure:
            stream = on_failure.enter_context(staged.open("x"))
            on_failure.callback(staged.unlink)
            _lock_and_write(stream, daemon)
            staged.replace(file)
            on_failure.pop_all()
        before, self._stream = self._stream, stream
        if before:
            before.close()


def _lock_and_write(stream: IO[str], daemon: Daemon) -> None:
    locks.acquire(stream.fileno(), timeout=1)
    print(json.dumps(asdict(daemon)), file=stream, flush=True)


def live_daemons(state: StateDir, problems: list[str] | None = None) -> list[Daemon]:
    """Returns the daemons of this state_dir. One whose file is damaged is left out, and named in `problems`."""
    return _read_held(_daemon_files(state), [] if problems is None else problems)


def daemons_elsewhere() -> list[Daemon]:
    """Returns this user's daemons of any state_dir, which a reporter may not know, by the file that each holds open."""
    import psutil

    files: list[Path] = []
    for process in psutil.process_iter():
        words = if_known(process.cmdline) or []
        if "run" in words and any(word.endswith("resolverd") for word in words):
            users = if_known(process.uids)
            held = if_known(process.open_files) if users and users.effective == os.geteuid() else None
            files += [Path(each.path) for each in held or [] if each.path.endswith(f"/daemons/{process.pid}.json")]
    return _read_held(files, [])


def _read_held(files: Sequence[Path], problems: list[str]) -> list[Daemon]:
    daemons = []
    for file in files:
        try:
            with contextlib.suppress(OSError), file.open("rb") as stream:
                # A daemon that is starting has locked its file, and not yet written it.
                if locks.is_held(stream.fileno()) and (data := stream.read()):
                    daemons.append(validated(parse_json(data, file), Daemon, file))
        except DamagedError as error:
            problems.append(str(error))
    return daemons


def _daemon_files(state: StateDir) -> list[Path]:
    files = state.path.glob("daemons/*.json")
    return sorted(file for file in files if file.is_file() and not file.is_symlink())


def _remove_stale_files(state: StateDir) -> None:
    """Removes the files of dead daemons. A file that does not describe a daemon is not ours."""
    for file in _daemon_files(state):
        with contextlib.suppress(OSError, DamagedError), file.open("rb") as stream:
            if not locks.is_held(stream.fileno()):
                daemon = validated(parse_json(stream.read(), file), Daemon, file)
                if str(daemon.pid) == file.stem:
                    file.unlink()
