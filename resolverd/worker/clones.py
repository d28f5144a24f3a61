"""A worker's clones, each known by its first commit."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from resolverd import log
from resolverd.config.playbook import FIXER_KINDS
from resolverd.config.repos import Repo, Setup
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.agents.fixer import has_own, own_fixer
from resolverd.fixes.workers.bundle import first_commit
from resolverd.fixes.workspace.git import Git
from resolverd.util.gitdir import git_dir
from resolverd.util.locks import OwnedLock
from resolverd.util.process.run import Stop, StoppedError
from resolverd.util.process.tree import end_all_of


@dataclass(frozen=True)
class Clone:
    repo: Repo
    _checks: threading.RLock = field(default_factory=threading.RLock)

    @functools.cached_property
    def kinds(self) -> list[str]:
        """The fixers that it has. Only home can use Cursor's cloud."""
        return [kind for kind in FIXER_KINDS if has_own(self.repo, kind) and not own_fixer(self.repo, kind).is_cloud]

    @contextlib.contextmanager
    def checks_lock(self, stop: Stop) -> Iterator[None]:
        """Lets one run of its checks go at a time."""
        if self.repo.settings.isolated_checks:
            yield
            return
        while not self._checks.acquire(timeout=0.1):
            if stop.is_set():
                raise StoppedError
        try:
            yield
        finally:
            self._checks.release()


def find_clones(setup: Setup) -> dict[str, Sequence[Clone]]:
    """Forks and repos made from one template have the same first commit."""
    found: dict[str, Sequence[Clone]] = {}
    for listing in setup.listings().values():
        if listing.main and not listing.has_own_entry:
            continue
        try:
            repo = setup.repo(listing)
            if not repo.trusted:
                raise ResolverdError(f"{repo.path}: not trusted", "run `resolverd trust` on it")
            first = first_commit(git_of(repo))
            found[first] = [*found.get(first, ()), Clone(repo)]
        except (ResolverdError, OSError) as error:
            log.warning("clone-left-out", cause=explain(error, listing.path))
    return found


def git_of(repo: Repo) -> Git:
    if (own := git_dir(repo.path)) is None:
        raise ResolverdError(f"{repo.path}: not the root of a git repo", "clone the repo there")
    return Git.at(repo.path, own, threading.Event())


def end_orphans(state: StateDir) -> None:
    """Ends the commands of a worker that was killed. An agent among them would go on spending."""
    for file in (file for home in state.own_workspace_homes() for file in home.glob("*.lock")):
        if lock := OwnedLock.take(os.open(file, os.O_RDWR)):
            with contextlib.closing(lock):
                if owner := lock.previous_owner():
                    end_all_of(owner)
                    lock.record_owner(0)
