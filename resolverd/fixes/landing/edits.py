"""Edits to the live working tree: all of them or none, and never over somebody else's."""

import base64
import contextlib
import itertools
import os
import stat
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from resolverd.reports.report import short_hash
from resolverd.util import syscalls


class Content(NamedTuple):
    # As lstat gives it: a regular file's or a link's.
    mode: int
    data: bytes


class Edit(NamedTuple):
    path: str
    before: Content | None
    after: Content | None
    # For a new file, the deepest of its folders that was there already, and is the user's even if empty.
    floor: str = "."

    def reversed(self) -> "Edit":
        return Edit(self.path, self.after, self.before, self.floor)


class EditedError(Exception):
    """The file, which is the message, is not as the edit expects."""


def read_content(root: Path, path: str) -> Content | None:
    """Raises EditedError where no file could go: under a link or a file, or in a folder's place."""
    for parent in Path(path).parents[:-1]:
        if os.path.islink(root / parent) or os.path.isfile(root / parent):
            raise EditedError(path)
    try:
        return _content_of(root / path)
    except IsADirectoryError:
        raise EditedError(path) from None


def file_equals(root: Path, path: str, content: Content | None) -> bool:
    try:
        return read_content(root, path) == content
    except EditedError:
        return False


def make_edits(root: Path, edits: Sequence[Edit]) -> None:
    """Everything is staged before the first rename, so a full disk changes nothing. The caller journals the rest."""
    try:
        _wait_for_a_new_second(root, edits)
        for edit in edits:
            if edit.after:
                _stage(_staged(root, edit.path), edit.after)
        if changed := next((edit for edit in edits if not file_equals(root, edit.path, edit.before)), None):
            raise EditedError(changed.path)
        for edit in edits:
            _swap(root, edit)
        for folder in {(root / edit.path).parent for edit in edits}:
            sync_folder(folder)
    finally:
        remove_staged(root, edits)


def rescue_saves(root: Path, edits: Iterable[Edit]) -> None:
    """A kill in the middle of `_swap` can leave somebody's last-moment save under the staged name."""
    for edit in edits:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, EditedError):
            staged, there = _staged(root, edit.path), read_content(root, edit.path)
            found, sides = _content_of(staged), (edit.before, edit.after)
            if found and there in sides:
                # What we staged ourselves may be cut short or, after a power cut, end in zeros.
                written = found.data.rstrip(b"\0")
                if not any(side and side.data.startswith(written) for side in sides):
                    staged.replace(root / edit.path)


def remove_staged(root: Path, edits: Iterable[Edit]) -> None:
    for edit in edits:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            _staged(root, edit.path).unlink()
        # Git keeps no empty folder, so one that a removed file leaves is ours to remove.
        with contextlib.suppress(OSError):
            for parent in itertools.takewhile(Path(edit.floor).__ne__, Path(edit.path).parents):
                (root / parent).rmdir()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def edits_to_json(edits: Iterable[Edit]) -> list[Any]:
    return [
        [
            edit.path,
            *(side and [side.mode, base64.b64encode(side.data).decode()] for side in (edit.before, edit.after)),
            edit.floor,
        ]
        for edit in edits
    ]


def edits_from_json(stored: Iterable[Any]) -> list[Edit]:
    def content(side: Any) -> Content | None:
        return Content(side[0], base64.b64decode(side[1])) if side else None

    edits = [Edit(path, content(before), content(after), floor) for path, before, after, floor in stored]
    if any(os.path.isabs(edit.path) or {"..", ".git"} & set(Path(edit.path).parts) for edit in edits):
        raise ValueError("a path outside the working tree")
    return edits


def _content_of(file: Path) -> Content | None:
    try:
        mode = os.lstat(file).st_mode
        if stat.S_ISLNK(mode):
            return Content(stat.S_IFLNK, os.fsencode(os.readlink(file)))
        if not stat.S_ISREG(mode):
            raise IsADirectoryError
        return Content(mode, file.read_bytes())
    except FileNotFoundError:
        return None


def _staged(root: Path, path: str) -> Path:
    """Beside its target, which is the only place sure to be on the same disk."""
    return (root / path).with_name(f".resolverd-{short_hash(path)}.tmp")


def _stage(staged: Path, content: Content) -> None:
    staged.parent.mkdir(parents=True, exist_ok=True)
    staged.unlink(missing_ok=True)
    if stat.S_ISLNK(content.mode):
        staged.symlink_to(os.fsdecode(content.data))
        return
    with staged.open("xb") as file:
        os.fchmod(file.fileno(), stat.S_IMODE(content.mode))
        if os.geteuid() == 0:
            with contextlib.suppress(OSError):
                os.fchown(file.fileno(), staged.parent.stat().st_uid, staged.parent.stat().st_gid)
        file.write(content.data)
        file.flush()
        os.fsync(file.fileno())


def _swap(root: Path, edit: Edit) -> None:
    """What comes out is looked at once more, and goes back if somebody saved it at the last moment."""
    staged = _staged(root, edit.path)
    with contextlib.ExitStack() as cleanup:
        folder = os.open(staged.parent, os.O_RDONLY)
        cleanup.callback(os.close, folder)
        ours, theirs = (folder, staged.name), (folder, os.path.basename(edit.path))
        try:
            if edit.before is None:
                syscalls.rename_to_free_name(ours, theirs)
                return
            if edit.after is None:
                syscalls.rename(theirs, ours)
            elif not syscalls.exchange(ours, theirs):
                syscalls.rename(ours, theirs)
                return
        except (FileExistsError, FileNotFoundError):
            raise EditedError(edit.path) from None
        if _content_of(staged) != edit.before:
            syscalls.rename(ours, theirs)
            raise EditedError(edit.path)


def _wait_for_a_new_second(root: Path, edits: Iterable[Edit]) -> None:
    """Python's bytecode cache, among others, misses a change of the same size within one second."""
    for edit in edits:
        with contextlib.suppress(OSError):
            if int(os.lstat(root / edit.path).st_mtime) >= int(time.time() - 0.02):
                time.sleep(1.02 - time.time() % 1)
                return
