"""Edits the checkout's files: all of them or none, and never over somebody else's edit."""

import base64
import contextlib
import itertools
import os
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resolverd.errors import DamagedError
from resolverd.reports.report import short_hash
from resolverd.util import syscalls
from resolverd.util.spelling import has_other_case
from resolverd.util.stored import read_record, write_record

# The mode and the data in base64.
_StoredContent = tuple[int, str] | None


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


@dataclass(frozen=True)
class _WithHead:
    head: str | None = None


class EditedError(Exception):
    """A file is not as an edit expects. The message is its path."""


def read_content(root: Path, path: str) -> Content | None:
    """Returns None for no file. Raises EditedError where none could go: under a link or a file, or over a folder."""
    for parent in Path(path).parents[:-1]:
        if os.path.islink(root / parent) or os.path.isfile(root / parent):
            raise EditedError(path)
    try:
        return None if has_other_case(root / path) else _content_of(root / path)
    except IsADirectoryError:
        raise EditedError(path) from None


def file_equals(root: Path, path: str, content: Content | None) -> bool:
    try:
        return read_content(root, path) == content
    except EditedError:
        return False


def make_edits(root: Path, edits: Sequence[Edit]) -> None:
    """Stages every file, then renames each into place. So a full disk changes nothing, but a kill needs the journal."""
    try:
        _wait_for_next_second(root, edits)
        for edit in edits:
            if edit.after:
                _make_folders(root, edit.path)
                _stage(_staged(root, edit.path), edit.after)
        if changed := next((edit for edit in edits if not file_equals(root, edit.path, edit.before)), None):
            raise EditedError(changed.path)
        # Removals first, which frees the name for a file that is renamed only by case.
        for edit in sorted(edits, key=lambda edit: edit.after is not None):
            _swap(root, edit)
        for folder in {(root / edit.path).parent for edit in edits}:
            sync_folder(folder)
    finally:
        remove_staged(root, edits)


def rescue_saves(root: Path, edits: Iterable[Edit]) -> None:
    """Puts back somebody's last-moment save that a kill in the middle of `_swap` left under the staged name."""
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
        syscalls.sync(descriptor)
    finally:
        os.close(descriptor)


def write_edits(file: Path, key: str, edits: Iterable[Edit], head: str | None = None) -> None:
    """Stores the edits, with the commit that HEAD was at before they were made."""

    def encoded(side: Content | None) -> _StoredContent:
        return (side.mode, base64.b64encode(side.data).decode()) if side else None

    stored = [(edit.path, encoded(edit.before), encoded(edit.after), edit.floor) for edit in edits]
    write_record(file, {key: stored, "head": head} if head else {key: stored})


def read_head(file: Path) -> str | None:
    """Returns the commit that was stored with the edits. The first release stored none."""
    record = read_record(file, _WithHead)
    return record.head if record else None


def read_edits(file: Path, key: str) -> list[Edit]:
    """Returns no edits if the file does not exist."""

    def decoded(side: _StoredContent) -> Content | None:
        return Content(side[0], base64.b64decode(side[1], validate=True)) if side else None

    stored = read_record(file, list[tuple[str, _StoredContent, _StoredContent, str]], key) or []
    if any(os.path.isabs(path) or {"..", ".git"} & set(Path(path).parts) for path, *_ in stored):
        raise DamagedError(file, "a path outside the working tree")
    try:
        return [Edit(path, decoded(before), decoded(after), floor) for path, before, after, floor in stored]
    except ValueError:
        raise DamagedError(file, "not base64") from None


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
    """Returns a name beside the file, which is the only place sure to be on the same disk."""
    return (root / path).with_name(f".resolverd-{short_hash(path)}.tmp")


def _make_folders(root: Path, path: str) -> None:
    """Makes the file's folders, but never the root: a repo that has been moved must not come back at its old path."""
    for parent in reversed(Path(path).parents[:-1]):
        (root / parent).mkdir(exist_ok=True)


def _stage(staged: Path, content: Content) -> None:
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
        syscalls.sync(file.fileno())


def _swap(root: Path, edit: Edit) -> None:
    """Swaps the staged file in. What comes out is checked, and goes back if somebody saved it at the last moment."""
    staged = _staged(root, edit.path)
    with contextlib.ExitStack() as cleanup:
        folder = os.open(staged.parent, os.O_RDONLY)
        cleanup.callback(os.close, folder)
        source, target = (folder, staged.name), (folder, os.path.basename(edit.path))
        try:
            if edit.before is None:
                syscalls.rename_to_free_name(source, target)
                return
            if edit.after is None:
                syscalls.rename(target, source)
            elif not syscalls.swap_or_replace(source, target):
                return
        except (FileExistsError, FileNotFoundError):
            raise EditedError(edit.path) from None
        if _content_of(staged) != edit.before:
            syscalls.rename(source, target)
            raise EditedError(edit.path)


def _wait_for_next_second(root: Path, edits: Iterable[Edit]) -> None:
    # Python's bytecode cache, among others, misses a change of the same size within one second.
    for edit in edits:
        with contextlib.suppress(OSError):
            if int(os.lstat(root / edit.path).st_mtime) >= int(time.time() - 0.02):
                time.sleep(1.02 - time.time() % 1)
                return
