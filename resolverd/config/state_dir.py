"""The paths in state_dir, where resolverd keeps its own files outside the repos."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.reports.report import short_hash


@dataclass(frozen=True)
class StateDir:
    path: Path

    @property
    def ledger_file(self) -> Path:
        return self.path / "ledger.sqlite3"

    @functools.cached_property
    def log_file(self) -> Path:
        return self.path / "events.log"

    def workspace_home(self, repo: Path) -> Path:
        return self.path / "workspaces" / short_hash(str(repo))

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
        folder = self.folder("scratch") / key
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:  # Left by a killed run.
            shutil.rmtree(folder)
            folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
