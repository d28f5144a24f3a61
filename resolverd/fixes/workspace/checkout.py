"""Takes snapshots of the user's checkout without writing to it: the index is copied, and objects go to state_dir."""

import contextlib
import functools
import os
import shutil
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.sandbox.choose import wrapper_for
from resolverd.fixes.sandbox.sandbox import Sandbox
from resolverd.fixes.workspace.case_renames import follow_case_renames
from resolverd.fixes.workspace.git import Git, GitError, nul_ended
from resolverd.fixes.workspace.trees import Trees
from resolverd.reports.repo_paths import former_paths
from resolverd.state.ledger.attempts import NO_SANDBOX
from resolverd.util.files import Stamp, stamp_of, write_atomically
from resolverd.util.gitdir import common_dir, git_dir, operation_under_way
from resolverd.util.process.environment import inherited
from resolverd.util.process.run import Stop
from resolverd.util.spelling import ignores_case, real_path

QUIET_SECONDS = 0.5
_QUIET_TIMEOUT = 3
# An untracked file this large is data, not source, and would be stored again for every snapshot.
_LARGEST_UNTRACKED = 20 << 20
# Left out of snapshots even where the repo forgets to ignore them.
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"}
DEPENDENCY_FOLDERS = {"node_modules", ".venv", "venv"}


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where git has the checkout at one moment."""

    # Empty for a detached HEAD.
    branch: str
    head: str | None
    stash: str | None
    # Of HEAD's reflog, where even a reset or a stash that moves nothing leaves a line.
    reflog: Stamp | None


class Checkout:
    def __init__(self, repo: Repo, state: StateDir, scratch: Path, stop: Stop, *, is_confined: bool = True) -> None:
        """Unless `is_confined`, commands get no sandbox, whatever the repo's settings say."""
        own = git_dir(repo.path)
        if own is None:
            raise ResolverdError(f"{repo.path}: not the root of a git repo, which a code change needs; run git init")
        self.path, self.git_dir, self.common_dir = repo.path, own, common_dir(own)
        self.report_folder = os.path.relpath(real_path(repo.report_folder), repo.path)
        # What its checks inherit.
        self.variables = inherited(repo.settings.pass_env)
        state.folder("workspaces")
        self.home = state.workspace_home(repo.path)
        self.objects = self.home / "objects"
        (self.objects / "info").mkdir(parents=True, exist_ok=True)
        self._borrow_objects(state)
        os.utime(self.home)
        # Writes to the user's repo. Only a branch is made with it.
        self.user_trees = Trees(Git.at(repo.path, own, stop), scratch)
        self.trees = Trees(self.user_trees.git.using(GIT_OBJECT_DIRECTORY=self.objects), scratch)
        self._index = scratch / "snapshot-index"
        self._git = self.trees.git.using(GIT_INDEX_FILE=self._index)
        self._repo, self._state, self._scratch, self._is_confined = repo, state, scratch, is_confined

    @functools.cached_property
    def sandbox(self) -> Sandbox | None:
        """For the commands that run its code. Raises SandboxError if one is required, and none works."""
        wrapper = wrapper_for(self._repo.settings.sandbox) if self._is_confined else None
        return Sandbox(wrapper, self._repo, self._state, self._scratch) if wrapper else None

    @property
    def sandbox_name(self) -> str:
        return self.sandbox.wrapper.name if self.sandbox else NO_SANDBOX

    @functools.cached_property
    def is_case_ignored(self) -> bool:
        """Whether git may miss a rename by case, here or in a workspace."""
        setting = self.trees.git.text("config", "--type=bool", "--default=false", "core.ignoreCase")
        return setting == "true" or ignores_case(self.path) or ignores_case(self.home)

    def head(self) -> str | None:
        """Returns HEAD's commit, or None in a repo with no commit."""
        return self.trees.git.resolve("HEAD^{commit}")

    def position(self) -> Position:
        return Position(
            branch=self.trees.git.text("branch", "--show-current"),
            head=self.head(),
            stash=self.trees.git.resolve("refs/stash"),
            reflog=stamp_of(self.git_dir / "logs/HEAD"),
        )

    def descends_from(self, commit: str) -> bool:
        with contextlib.suppress(GitError):
            self.trees.git("merge-base", "--is-ancestor", commit, "HEAD")
            return True
        return False

    def operation_under_way(self) -> str | None:
        return operation_under_way(self.git_dir)

    def snapshot(self, *, when_quiet: bool = True) -> str:
        """Returns the tree of the checkout as it is: uncommitted and untracked files in, the report folder out."""
        give_up = time.monotonic() + _QUIET_TIMEOUT
        while True:
            self._copy_index()
            if self.is_case_ignored:
                # Git itself leaves folders in an old case, and all their files would count as uncommitted work.
                follow_case_renames(self._git, of_folders=False)
            changed = changed_paths(self._git, self._belongs)
            if not when_quiet or self._is_quiet(changed) or time.monotonic() > give_up:
                break
            time.sleep(0.1)
        if reports := self._git.paths("ls-files", "-z", "--", self.report_folder):
            self._git("update-index", "-z", "--force-remove", "--stdin", stdin=nul_ended(reports))
        return stage(self._git, [path for path in changed if not self.is_report(path)])

    def _belongs(self, path: str) -> bool:
        """Whether an untracked file goes in a snapshot. A .env does not, since it may point at a real database."""
        name = os.path.basename(path)
        is_env = name == ".env" or (
            fnmatchcase(name, ".env.*") and not name.endswith(("example", "sample", "template"))
        )
        with contextlib.suppress(OSError):
            small = os.lstat(self.path / path).st_size <= _LARGEST_UNTRACKED
            return small and not is_env and is_source(path) and not self.is_report(path)
        return False

    def is_report(self, path: str) -> bool:
        return path.startswith(f"{self.report_folder}/")

    def _is_quiet(self, changed: list[str]) -> bool:
        now = time.time()
        for path in changed:
            with contextlib.suppress(OSError):
                if not self.is_report(path) and abs(now - os.lstat(self.path / path).st_ctime) < QUIET_SECONDS:
                    return False
        return not (self.git_dir / "index.lock").exists()

    def _copy_index(self) -> None:
        self._index.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            # With its time, which git compares with each file's to know whether it may skip reading it.
            shutil.copy2(self.git_dir / "index", self._index)

    def _borrow_objects(self, state: StateDir) -> None:
        """Lets git read the user's objects, and those of the fixes that were stored before the repo was moved."""
        homes = (self.common_dir.resolve(), *map(state.workspace_home, former_paths(self.path) or ()))
        wanted = os.fsencode("".join(f"{home}/objects\n" for home in homes if os.path.isdir(home / "objects")))
        alternates = self.objects / "info/alternates"
        if not alternates.exists() or alternates.read_bytes() != wanted:
            write_atomically(alternates, wanted)


def is_source(path: str) -> bool:
    return (_CACHES | DEPENDENCY_FOLDERS).isdisjoint(path.split("/"))


def changed_paths(git: Git, belongs: Callable[[str], bool]) -> list[str]:
    """Returns the files that differ from the index. `belongs` chooses among those that are new and not ignored."""
    listed = git.paths("ls-files", "-z", "-t", "--modified", "--deleted", "--others", "--exclude-standard")
    paths = (line[2:] for line in listed if line[0] != "?" or (belongs(line[2:]) and _is_storable(git.cwd / line[2:])))
    # Git lists a repo inside this one with a slash, and a submodule as modified. Neither is ours to record.
    return [path for path in dict.fromkeys(paths) if not os.path.exists(git.cwd / path / ".git")]


def stage(git: Git, paths: list[str]) -> str:
    """Brings the index up to date with those files, and returns its tree."""
    for last_try in (False, False, True):
        present = {path for path in paths if _is_storable(git.cwd / path) and not _is_behind_a_link(git.cwd, path)}
        try:
            if gone := [path for path in paths if path not in present]:
                git("update-index", "-z", "--force-remove", "--stdin", stdin=nul_ended(gone))
            if present:
                git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=nul_ended(sorted(present)))
            break
        except GitError:  # A file that is being written can shrink or go while git reads it.
            if last_try:
                raise
    return git.text("write-tree")


def _is_storable(path: Path) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return False
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(path, os.R_OK))


def _is_behind_a_link(root: Path, path: str) -> bool:
    return any(os.path.islink(root / parent) for parent in Path(path).parents[:-1])
