"""A report can select a command but not supply one. This decides whether its `reproduce` is one that we may run."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from resolverd.changes.checks import checks_of
from resolverd.config.repos import Repo
from resolverd.util.process.run import Command


def permitted_command(words: Sequence[str], repo: Repo) -> Command | None:
    if not words:
        return None
    for check in checks_of(repo).values():
        if list(words) == _split(check):
            return Command(check)  # The user's own text, which may need a shell.
    for prefix in map(_split, repo.settings.allow_reproduce):
        rest = words[len(prefix) :]
        if prefix and list(words[: len(prefix)]) == prefix and all(_is_path_in(repo, word) for word in rest):
            return Command.argv(words)
    return None


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _is_path_in(repo: Repo, word: str) -> bool:
    """Not in the report folder, though: a reporter writes what is there, and an interpreter would run it."""
    if word.startswith(("-", "@", "+")) or not os.path.exists(repo.path / word):
        return False
    path = Path(os.path.realpath(repo.path / word))
    return path.is_relative_to(repo.path) and not path.is_relative_to(os.path.realpath(repo.report_folder))
