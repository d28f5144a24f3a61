"""Gives a confined agent its own login and settings, and nothing else of the home folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from resolverd.fixes.agents.base import AgentFiles
from resolverd.fixes.sandbox.profile import Access, Mount


def mounts_for(files: AgentFiles, private: Path, *, can_move: bool) -> Iterator[Mount]:
    """Makes the agent's own copies under `private`, which last for its rounds. It is called before the first.

    Settings are copies because they name commands, which the user's next session would run unconfined.
    """

    def own(path: Path) -> Path:
        return private / path.relative_to("/")

    def real(access: Access, path: Path) -> Mount:
        # Only now, since the agent has not yet written in the folder that gets the link.
        if not can_move and any(folder in path.parents for folder in state) and not os.path.lexists(own(path)):
            own(path).parent.mkdir(parents=True, exist_ok=True)
            own(path).symlink_to(path.resolve())
        return Mount(access, path, path.resolve())

    state = [_placed(folder) for folder in files.state]
    for folder in state:
        own(folder).mkdir(parents=True, exist_ok=True)
        yield Mount(Access.WRITE, folder, own(folder))
    for path in filter(os.path.exists, map(_placed, files.settings)):
        if path.is_dir():
            yield real(Access.READ, path)
            continue
        own(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, own(path))
        if not any(map(path.is_relative_to, state)):
            yield Mount(Access.WRITE, path, own(path))
    # The real files, since renewing a login can void the old one.
    for file in filter(os.path.isfile, map(_placed, files.credentials)):
        yield real(Access.WRITE, file)


def _placed(path: Path) -> Path:
    """Resolves the links above the home folder. Those in it, as a dotfiles manager makes, are hidden with it."""
    home = Path.home()
    return home.resolve() / path.relative_to(home) if path.is_relative_to(home) else path.resolve()
