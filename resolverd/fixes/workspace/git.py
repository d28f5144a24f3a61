"""The one place that calls git for the daemon."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.util.process.capture import DEFAULT_TIMEOUT, capture
from resolverd.util.process.environment import inherited
from resolverd.util.process.run import Stop
from resolverd.util.text import last_lines

# The user's config is kept for its line endings, filters and ignore rules. These parts of it would run their hooks,
# or write to their .git on behalf of an index that is not theirs.
_OVERRIDES = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false"),
    *("core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false", "core.safecrlf=false"),
    *("submodule.recurse=false", "gc.auto=0"),
)
_OPTIONS = ("--literal-pathspecs", *(word for override in _OVERRIDES for word in ("-c", override)))
EMAIL = "resolverd@localhost"
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "resolverd"), ("EMAIL", EMAIL))
}


class GitError(ResolverdError):
    """A git command failed."""


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str]
    stop: Stop
    # In seconds, for each command.
    timeout: float = DEFAULT_TIMEOUT

    @classmethod
    def at(cls, checkout: Path, git_dir: Path, stop: Stop, timeout: float = DEFAULT_TIMEOUT) -> "Git":
        # Both folders are always named, so that git never goes looking for a repo and finds the wrong one.
        own = inherited(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"))
        env = {**own, **_AUTHOR, "GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(checkout)}
        return cls(checkout, env, stop, timeout)

    def using(self, **variables: Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(path) for name, path in variables.items()}})

    def in_tree(self, tree: Path, index: Path) -> "Git":
        return replace(self.using(GIT_WORK_TREE=tree, GIT_INDEX_FILE=index), cwd=tree)

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        argv = ["git", *_OPTIONS, *arguments]
        done = capture(argv, cwd=self.cwd, env=self.env, stdin=stdin, stop=self.stop, timeout=self.timeout)
        if done.returncode:
            raise GitError(f"{self.cwd}: git {arguments[0]} failed: {last_lines(os.fsdecode(done.stderr), 2)}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*arguments, stdin=stdin)).strip()

    def paths(self, *arguments: str) -> list[str]:
        """Returns the output of a command that is given -z, as a list."""
        return os.fsdecode(self(*arguments)).split("\0")[:-1]

    def resolve(self, name: str) -> str | None:
        try:
            return self.text("rev-parse", "--quiet", "--verify", name)
        except GitError:
            return None


def nul_ended(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
