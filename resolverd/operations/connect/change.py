"""Plans the change that connects or disconnects an agent, and makes it."""

import contextlib
import difflib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import RefusedError
from resolverd.operations.connect import plugin, settings
from resolverd.operations.connect.target import Target, as_bytes, read_exactly
from resolverd.util.files import create_atomically, write_atomically


@dataclass(frozen=True)
class Change:
    target: Target
    # None stands for no file.
    before: str | None
    after: str | None

    @property
    def is_needed(self) -> bool:
        return self.before != self.after

    @property
    def diff(self) -> str:
        old, new = ((text or "").splitlines() for text in (self.before, self.after))
        old_name, new_name = (
            os.devnull if text is None else str(self.target.file) for text in (self.before, self.after)
        )
        return "\n".join(difflib.unified_diff(old, new, old_name, new_name, lineterm=""))


def connecting(target: Target, command: str) -> Change:
    before = read_exactly(target.file)
    if not target.agent.takes_plugin:
        return Change(target, before, settings.with_hooks(target, before or "", command))
    plugin.require_ours(target, before or "")
    return Change(target, before, plugin.source(command))


def disconnecting(target: Target) -> Change:
    before = read_exactly(target.file)
    if before is None:
        return Change(target, None, None)
    if target.agent.takes_plugin:
        return Change(target, before, None if plugin.is_ours(before) else before)
    after = settings.without_hooks(target, before)
    # A link is the user's own work, whatever its file holds.
    is_only_ours = after != before and settings.is_empty(target, after) and not target.file.is_symlink()
    return Change(target, before, None if is_only_ours else after)


def apply(change: Change) -> None:
    if not change.is_needed:
        return
    target, real = change.target, Path(os.path.realpath(change.target.file))
    # Renaming over it would work, but whoever made it read-only, such as a dotfile manager, did not want that.
    if change.before is not None and not os.access(real, os.W_OK):
        raise RefusedError(f"{real}: read-only", "make it writable, or copy the change from --dry-run to its source")
    try:
        if change.after is None:
            _remove(target)
        elif change.before is None:
            target.file.parent.mkdir(parents=True, exist_ok=True)
            # A user's settings often come to hold keys.
            create_atomically(real, as_bytes(change.after), 0o644 if target.repo else 0o600)
        else:
            mode = stat.S_IMODE(real.stat().st_mode)
            write_atomically(real, as_bytes(change.after), mode, replacing=as_bytes(change.before))
    except FileExistsError as error:
        if os.path.isdir(real.parent):
            raise RefusedError(f"{real}: another program changed it meanwhile", "run this again") from None
        raise RefusedError(f"{error.filename}: a link to nowhere", "mend or remove it") from None
    except OSError as error:
        error.filename = str(real)  # Not the name of the temporary file.
        raise


def _remove(target: Target) -> None:
    """Removes the file, and the folders that held nothing else."""
    target.file.unlink()
    with contextlib.suppress(OSError):
        for folder in target.file.relative_to(target.folder).parents[:-1]:
            (target.folder / folder).rmdir()
