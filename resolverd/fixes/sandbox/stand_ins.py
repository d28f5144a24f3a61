"""Where nothing can be mounted, a command is sent to home and temp folders of its own by variables and links."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from resolverd.fixes.sandbox.profile import Access, Mount
from resolverd.fixes.workspace.mirror import remove
from resolverd.util.process.run import Command

PERSONAL_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")


def new_temp_path() -> Path:
    """It is not in the scratch folder, since the path of a Unix socket may have only 104 bytes."""
    return Path("/tmp").resolve() / f"resolverd-{secrets.token_hex(8)}"


@contextlib.contextmanager
def standing_in(
    command: Command, env: Mapping[str, str], mounts: Sequence[Mount], home: Path, own: Path
) -> Iterator[tuple[Command, list[Mount]]]:
    """Yields the command with its folders, which are made in `own`, and the mounts, each in its real place."""
    own.mkdir(0o700)
    try:
        (temp := own / "tmp").mkdir()
        # Claude Code and zsh pass over TMPDIR.
        variables = {"TMPDIR": temp, "CLAUDE_CODE_TMPDIR": temp, "TMPPREFIX": temp / "zsh"}
        variables |= _link_folders(own / "root", {**env, "HOME": str(home)}, mounts)
        # Set inside, since the wrapper needs the real ones, and gives TMPDIR a value of its own.
        words = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items()), *command.words]
        yield Command.argv(words), [*map(_in_place, mounts), Mount(Access.WRITE, own)]
    finally:
        with contextlib.suppress(OSError):
            remove(own)


def _link_folders(root: Path, env: Mapping[str, str], mounts: Sequence[Mount]) -> dict[str, Path]:
    """Makes the folders under `root`, and returns the variables that lead there."""

    def place(path: Path) -> Path:
        return root / path.relative_to("/")

    moved = {each.path: each.real for each in mounts if _is_moved(each)}
    named = {}
    for name, value in env.items():
        if os.path.isabs(value):
            # An agent's variable names its folder or a file of its settings, or else the home in which it has those.
            spellings = (Path(os.path.realpath(value)), Path(os.path.normpath(value)))
            its_own = [*moved, *(path.parent for path in moved if name.endswith("_HOME"))]
            if name in ("HOME", *PERSONAL_FOLDERS):
                named[name] = spellings[0]
            elif found := [path for path in spellings if path in its_own]:
                named[name] = found[0]
    shown = [each.path for each in mounts if each.access is not Access.HIDDEN and not _is_moved(each)]
    for path in named.values():
        if not any(map(path.is_relative_to, moved)):
            place(path).mkdir(parents=True, exist_ok=True)
    for path in (*sorted(moved), *sorted(shown)):
        if any(map(path.is_relative_to, named.values())):
            _link(place(path), Path(os.path.realpath(moved.get(path, path))), root)
    return {name: place(path) for name, path in named.items()}


def _link(place: Path, target: Path, root: Path) -> None:
    # Behind an earlier link lie the user's real folders.
    if any(each.is_symlink() for each in (place, *place.parents) if root in each.parents):
        return
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(target)
        return
    with contextlib.suppress(OSError):
        for entry in target.iterdir():
            _link(place / entry.name, entry, root)


def _is_moved(mount: Mount) -> bool:
    return mount.source is not None and mount.access is not Access.LINK


def _in_place(mount: Mount) -> Mount:
    return Mount(mount.access, Path(os.path.realpath(mount.real))) if _is_moved(mount) else mount
