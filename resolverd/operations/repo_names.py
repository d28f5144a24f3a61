"""Finds the checkout that a user means by a name or a path."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from resolverd.config.discovery import is_pattern, is_repo
from resolverd.config.repo_lists import EVERYWHERE
from resolverd.config.repos import Setup
from resolverd.errors import UsageError
from resolverd.operations.find import distinct_names, listings_to_read
from resolverd.util.spelling import real_path
from resolverd.util.text import one_line
from resolverd.util.worktrees import name_parts

_MOST_LISTED = 40


def paths_for(setup: Setup, given: Sequence[str]) -> list[str]:
    """Returns each of the names, paths and patterns as an absolute path or pattern."""
    known = functools.cache(lambda: _known(setup))
    return [os.path.abspath(os.path.expanduser(each if _is_path(each) else _named(each, known()))) for each in given]


def _is_path(text: str) -> bool:
    return (
        not text or text.startswith(("/", "~", "./", "../")) or text in (".", "..") or is_pattern(text) or is_repo(text)
    )


def _known(setup: Setup) -> dict[str, str]:
    """The repos that a name may mean, by path, with the names that lists give them."""
    paths = {listing.path for listing in listings_to_read(setup, required=False)}
    paths |= {*setup.all_listings(), *setup.paused.repos, *setup.trusted.repos} - {EVERYWHERE}
    return distinct_names(sorted(map(str, paths)), 200)


def _named(name: str, known: Mapping[str, str]) -> str:
    fits = [path for path in known if is_called(Path(path), name)]
    # One that has been moved or deleted is meant only if no other is.
    fits = list(filter(os.path.isdir, fits)) or fits
    if len(fits) == 1 or (not fits and os.path.isdir(name)):
        return fits[0] if fits else name
    why = f"fits {len(fits)} repos; name one of them:" if fits else "is not a folder, nor a repo's name; name a repo"
    error = UsageError(f"{one_line(name)!r} {why}")
    error.details = [f"{known[path]}  {one_line(path, 500)}" for path in fits or list(known)][:_MOST_LISTED]
    raise error


def is_called(checkout: Path, name: str) -> bool:
    """Whether that is the checkout's path, or any name that `distinct_names` may give it."""
    if name.startswith(("/", "~")):
        return "\0" not in name and real_path(os.path.expanduser(name)) == checkout
    *repo, own = name_parts(checkout)
    # A worktree's name begins with its repo's.
    prefix = "".join(f"{each}:" for each in repo)
    rest = name.rstrip("/").removeprefix(prefix)
    return name.startswith(prefix) and (rest == own or str(checkout).endswith(f"/{rest}"))
