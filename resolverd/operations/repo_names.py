"""Finds the checkout that a user means by a name or a path."""

import os
from pathlib import Path

from resolverd.util.worktrees import name_parts


def is_called(checkout: Path, name: str) -> bool:
    """Whether that is the checkout's path, or any name that `distinct_names` may give it."""
    if name.startswith(("/", "~")):
        return "\0" not in name and os.path.realpath(os.path.expanduser(name)) == str(checkout)
    *repo, own = name_parts(checkout)
    # A worktree's name begins with its repo's.
    prefix = "".join(f"{each}:" for each in repo)
    rest = name.rstrip("/").removeprefix(prefix)
    return name.startswith(prefix) and (rest == own or str(checkout).endswith(f"/{rest}"))
