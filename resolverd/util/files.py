"""Atomic writes outside a report folder, and stamps that show whether a file has changed."""

import contextlib
import errno
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from resolverd.util import syscalls

_STAGED_PREFIX = ".resolverd-"
# A file's inode, size, mtime and ctime.
Stamp = tuple[int, int, int, int]


def read_to_end(descriptor: int, expected_size: int) -> bytes:
    """Reads a regular file to its end, in one call if it has the size expected. A file object would make five."""
    data = os.read(descriptor, expected_size + 1)
    if len(data) == expected_size:
        return data
    with open(descriptor, "rb", buffering=0, closefd=False) as file:
        return data + file.read()


def write_all(descriptor: int, data: bytes) -> None:
    # A disk that is filling up accepts part of a write, and raises an error only on the next.
    while data:
        data = data[os.write(descriptor, data) :]


def write_scratch(path: Path, data: bytes) -> None:
    """Writes a private file that is not read meanwhile and need not survive a crash."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        write_all(descriptor, data)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, replacing: bytes | None = None) -> None:
    """Replaces the file. With `replacing`, raises FileExistsError unless that is still what the file holds."""
    with _staged(path, data, mode) as staged:
        if replacing is not None and path.read_bytes() != replacing:
            raise FileExistsError(errno.EEXIST, "changed by somebody else", str(path))
        os.replace(staged, path)


def create_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Creates the file, or raises FileExistsError if there is one."""
    with _staged(path, data, mode) as staged:
        os.link(staged, path)


def remove_unfinished(folder: Path) -> None:
    """Removes the staged files that killed writers left."""
    for staged in folder.glob(f"{_STAGED_PREFIX}*"):
        with contextlib.suppress(FileNotFoundError):
            if is_abandoned(staged.lstat()):
                staged.unlink()


def is_abandoned(staged: os.stat_result) -> bool:
    """Whether a staged file's writer is gone. One that is in use is only a moment old."""
    return time.time() - staged.st_ctime > 3600


@contextlib.contextmanager
def _staged(path: Path, data: bytes, mode: int) -> Iterator[str]:
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=_STAGED_PREFIX)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            syscalls.sync(descriptor)
        yield staged
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_recent(file_stamp: Stamp, margin: float = 2) -> bool:
    """Whether the stamp is too new to trust: on a disk with coarse times, the next write may not change it."""
    return abs(time.time() - file_stamp[3] / 1e9) < margin


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None
