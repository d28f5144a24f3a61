"""The lists of trusted and of paused repos, which commands change and daemons reread."""

from collections.abc import Iterable
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.errors import DamagedError, UsageError
from resolverd.util import jsonfile, locks
from resolverd.util.files import stamp_of, write_atomically
from resolverd.util.spelling import as_on_disk
from resolverd.util.stored import FORMAT, validated
from resolverd.util.worktrees import is_worktree_of

EVERYWHERE = Path("*")


class RepoList:
    """A set of repos, kept in a file."""

    def __init__(self, state: StateDir, name: str) -> None:
        self._state, self.file = state, state.path / f"{name}.json"
        self._stamp = stamp_of(self.file)
        self.repos = self._read()

    def covers(self, checkout: Path) -> bool:
        """Whether the list names the checkout, the repo that it is a worktree of, or all repos."""
        return checkout in self.repos or EVERYWHERE in self.repos or is_worktree_of(checkout, self.repos)

    def reread(self) -> bool:
        """Reads the file again if it has changed, and returns whether it had."""
        stamp = stamp_of(self.file)
        if stamp == self._stamp:
            return False
        self._stamp, self.repos = stamp, self._read()
        return True

    def change(self, *, add: Iterable[Path] = (), remove: Iterable[Path] = ()) -> None:
        self._state.create()
        with locks.held(self.file.with_suffix(".lock")):
            self.repos = self._read().difference(remove).union(add)
            write_atomically(self.file, jsonfile.dump({"format": FORMAT, "repos": sorted(map(str, self.repos))}))

    def _read(self) -> frozenset[Path]:
        try:
            stored = jsonfile.load(self.file.read_bytes(), self.file)
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise UsageError(f"{self.file}: not in a format that we know; upgrade resolverd, or remove the file")
        try:
            # An earlier release stored them as they were typed.
            return frozenset(map(as_on_disk, validated(stored.get("repos"), list[str], self.file)))
        except DamagedError:
            raise UsageError(f"{self.file}: repos is not a list of paths; remove the file") from None
