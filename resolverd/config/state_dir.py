"""The paths in state_dir, where resolverd keeps its own files outside the repos.

It may be a folder that the user keeps files in too, so nothing is taken for ours only because it lies there.
"""

import contextlib
import functools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.reports.report import short_hash

_ROTATED_LOGS = 3
_HASH = "[0-9a-f]{16}"
_EVENT = rb'\{"timestamp": "[^"]*", "level": "\w+", "event": '
_ATTEMPT_LOG = rf"({_HASH})-\d+\.log"
# A repo's folder of workspaces that holds anything else is not pruned.
_WORKSPACE_ENTRY = r"objects|baselines|\d+|\w+\.lock|rewrites\.json|\.resolverd-\w+|\.DS_Store"
# The first release named a scratch folder by its key alone, so only what it holds shows that it is ours.
_BARE_SCRATCH = rf"{_HASH}|letter-\d+"
_BARE_SCRATCH_FILES = {"report.json", "message.json", "snapshot-index"}
_BARE_SCRATCH_EXTRAS = r"notes|brief\.md|snapshot-index\.lock|tmp\w{8}"


@dataclass(frozen=True)
class StateDir:
    path: Path

    @property
    def ledger_file(self) -> Path:
        return self.path / "ledger.sqlite3"

    @functools.cached_property
    def log_file(self) -> Path:
        """events.log, unless writing or rotating it would touch a file of somebody else's."""
        usual = self.path / "events.log"
        is_free = all(map(_is_free_for_events, [usual, *rotated_files(usual)]))
        return usual if is_free else self.path / "resolverd-events.log"

    def workspace_home(self, repo: Path) -> Path:
        return self.path / "workspaces" / short_hash(str(repo))

    def fix_folder(self, key: str) -> Path:
        return self.path / "changes" / key

    def cancel_request(self, key: str) -> Path:
        return self.path / f"requests/cancel-{key}"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.stat().st_mode & 0o077:
            self.path.chmod(0o700)

    def folder(self, name: str) -> Path:
        """Returns a subfolder, creating it each time if need be: state_dir may be deleted under a running daemon."""
        folder = self.path / name
        if not os.path.isdir(folder):
            self.create()
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @contextlib.contextmanager
    def scratch(self, key: str) -> Iterator[Path]:
        """Yields an empty folder for the holder of a report's claim, and removes it afterwards."""
        folder = self.folder("scratch") / f"resolverd-{short_hash(key)}"
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:  # Left by a killed run.
            shutil.rmtree(folder)
            folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    # What resolverd made, and may therefore delete.

    def own_scratch_folders(self) -> list[Path]:
        return [folder for folder in _real_folders(self.path / "scratch") if _is_scratch(folder)]

    def own_workspace_homes(self) -> list[Path]:
        return [folder for folder in _real_folders(self.path / "workspaces") if _is_workspace_home(folder)]

    def own_attempt_logs(self) -> Iterator[tuple[str, Path]]:
        """Yields each log with its report's key."""
        logs = self.path / "logs"
        return ((found[1], logs / name) for name in _names(logs) if (found := re.fullmatch(_ATTEMPT_LOG, name)))


def rotated_files(log_file: Path) -> list[Path]:
    """Returns the paths of the earlier event logs, newest first."""
    return [log_file.with_name(f"{log_file.name}.{number}") for number in range(1, _ROTATED_LOGS + 1)]


def _is_free_for_events(file: Path) -> bool:
    if not os.path.isfile(file):
        return not os.path.lexists(file)
    with contextlib.suppress(OSError), file.open("rb") as stream:
        start = stream.read(200)
        return not start or bool(re.match(_EVENT, start))
    return False


def _is_scratch(folder: Path) -> bool:
    if not re.fullmatch(_BARE_SCRATCH, folder.name):
        return bool(re.fullmatch(f"resolverd-{_HASH}", folder.name))
    names = set(_names(folder))
    others = names - _BARE_SCRATCH_FILES
    return others != names and all(re.fullmatch(_BARE_SCRATCH_EXTRAS, name) for name in others)


def _is_workspace_home(folder: Path) -> bool:
    return (
        bool(re.fullmatch(_HASH, folder.name))
        and all(re.fullmatch(_WORKSPACE_ENTRY, name) for name in _names(folder))
        and not os.path.islink(folder / "objects")
        and os.path.isfile(folder / "objects/info/alternates")
    )


def _real_folders(parent: Path) -> list[Path]:
    paths = (parent / name for name in _names(parent))
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
