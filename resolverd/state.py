"""state_dir: what resolverd keeps for itself, outside the repos."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd import jsonfile, locks
from resolverd.errors import UsageError
from resolverd.files import write_whole
from resolverd.report import short_hash

TRUST_FORMAT = 1


@dataclass(frozen=True)
class State:
    path: Path

    @property
    def ledger_file(self) -> Path:
        return self.path / "ledger.sqlite3"

    @property
    def trust_file(self) -> Path:
        return self.path / "trusted.json"

    def workspace_home(self, repo: Path) -> Path:
        return self.path / "workspaces" / short_hash(str(repo))

    def cancel_request(self, key: str) -> Path:
        return self.path / "requests" / f"cancel-{key}"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.stat().st_mode & 0o077:
            self.path.chmod(0o700)

    def folder(self, name: str) -> Path:
        """Made on demand, since state_dir may be deleted under a running daemon."""
        folder = self.path / name
        if not folder.is_dir():
            self.create()
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @contextlib.contextmanager
    def scratch(self, key: str) -> Iterator[Path]:
        """An empty folder for the holder of a report's claim. One that a killed run left goes first."""
        folder = self.folder("scratch") / key
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            shutil.rmtree(folder)
            folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def trusted(self) -> frozenset[Path]:
        try:
            stored = jsonfile.load(self.trust_file.read_bytes(), self.trust_file)
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        if not isinstance(stored, dict) or stored.get("format") != TRUST_FORMAT:
            raise UsageError(f"{self.trust_file}: not in a format that we know; upgrade resolverd, or remove the file")
        repos = stored.get("repos")
        if not isinstance(repos, list) or not all(isinstance(repo, str) for repo in repos):
            raise UsageError(f"{self.trust_file}: repos is not a list of paths; remove the file and trust them again")
        return frozenset(map(Path, repos))

    def set_trust(self, repos: Iterable[Path], trusted: bool) -> None:
        self.create()
        with locks.held(self.path / "trusted.lock"):
            after = self.trusted().union(repos) if trusted else self.trusted().difference(repos)
            write_whole(self.trust_file, jsonfile.dump({"format": TRUST_FORMAT, "repos": sorted(map(str, after))}))
