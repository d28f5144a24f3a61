"""Finds a repo's linked worktrees, and a worktree's repo, without running git.

Trust follows these links, and either end can be forged or outdated. So a folder is a worktree only while its .git file
names an entry in the repo's git folder, and that entry's `gitdir` file names the folder.
"""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

from resolverd.util.gitdir import common_dir, git_dir, path_in
from resolverd.util.spelling import real_path

ENTRIES = "worktrees"


def main_checkout(worktree: Path) -> Path | None:
    """Returns the repo that a linked worktree belongs to, or None for any other folder.

    Where git records no main checkout, as for a bare repo or a submodule, its git folder stands for the repo.
    """
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(f"{worktree}/.git") and (own := git_dir(worktree)):
            entry = real_path(own)
            shared = entry.parent.parent
            is_entry = entry.parent.name == ENTRIES and real_path(common_dir(entry)) == shared and is_git_folder(shared)
            if is_entry and folder_named_by(entry) == real_path(worktree):
                return shared.parent if _own_git_folder(shared.parent) == shared else shared
    return None


def worktrees_of(repo: Path) -> list[Path]:
    """Returns the linked worktrees of a main checkout or a bare repo."""
    folders = filter(None, map(folder_named_by, entries_in(entries_folder(repo))))
    return [folder for folder in dict.fromkeys(folders) if is_worktree_of(folder, [repo])]


def is_worktree_of(folder: Path, repos: Collection[Path]) -> bool:
    """Whether the folder is a linked worktree of one of the repos."""
    if not repos or (main := main_checkout(folder)) is None:
        return False
    return main in repos or (is_git_folder(main) and main in map(_own_git_folder, repos))


def repo_name(checkout: Path) -> str:
    """Returns the name of the repo that the checkout belongs to."""
    main = main_checkout(checkout)
    return checkout.name if main is None else main.name.removesuffix(".git") if is_git_folder(main) else main.name


def name_parts(checkout: Path) -> tuple[str, ...]:
    """Returns the repo's name and, for a linked worktree, its own."""
    if main_checkout(checkout) is None:
        return (checkout.name,)
    # Codex names every worktree as its repo, in a folder of its own.
    name = repo_name(checkout)
    return name, checkout.parent.name if checkout.name == name else checkout.name


def label_of(checkout: Path) -> str:
    """Returns what lists call the checkout: `app`, or `app:fix-login` for a linked worktree."""
    return ":".join(name_parts(checkout))


def is_git_folder(folder: Path | str) -> bool:
    return os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")


def entries_folder(repo: Path) -> str:
    """Returns the folder in which git keeps an entry for each of the repo's worktrees. It need not exist."""
    usual = f"{repo}/.git"
    own = None if os.path.isdir(usual) else repo if is_git_folder(repo) else _own_git_folder(repo)
    return f"{own or usual}/{ENTRIES}"


def entries_in(folder: str) -> list[Path]:
    try:
        return [Path(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def folder_named_by(entry: Path) -> Path | None:
    """Returns the folder that an entry takes for its worktree, which may be gone or be somebody else's by now."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(entry / "gitdir"):
            return real_path((entry / path_in(entry / "gitdir").strip()).parent)
    return None


def _own_git_folder(checkout: Path) -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        return real_path(own) if (own := git_dir(checkout)) else None
    return None
