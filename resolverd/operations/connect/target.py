"""The file that holds an agent's hooks, for the user or for one repo."""

import os
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.discovery import current_repo
from resolverd.errors import RefusedError, UsageError
from resolverd.operations.connect.agents import Agent
from resolverd.util.worktrees import is_git_folder, main_checkout

BOM = "\ufeff"


@dataclass(frozen=True)
class Target:
    agent: Agent
    # None for the user's own settings.
    repo: Path | None = None

    @property
    def folder(self) -> Path:
        if self.repo is None:
            return self.agent.user_folder
        main = main_checkout(self.repo) if self.agent.reads_main_checkout else None
        return main if main and not is_git_folder(main) else self.repo

    @property
    def file(self) -> Path:
        return self.folder / (self.agent.project_file if self.repo else self.agent.user_file)


def in_current_repo(agent: Agent) -> Target:
    repo = current_repo()
    # A home folder may be a repo of dotfiles, but the settings there are the user's own.
    if repo is None or repo == Path.home().resolve():
        raise UsageError(f"{Path.cwd()}: not in a repo; run it in one, or leave out --project")
    target = Target(agent, repo)
    if target.folder != repo:
        raise UsageError(f"{repo}: {agent.name} takes a worktree's hooks from {target.folder}; run this there")
    return target


def read_exactly(file: Path) -> str | None:
    """Returns text that `as_bytes` turns into the very same bytes, or None if there is no file."""
    if os.path.exists(file) and not file.is_file():
        raise RefusedError(f"{file}: not a regular file", "move it away")
    try:
        return file.read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return None


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
