"""Reading and writing all of a file, and outside a report folder writing one so that nobody sees half of it."""

import contextlib
import errno
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_STAGED_PREFIX = ".resolverd-"


def read_to_end(descriptor: int, expected: int) -> bytes:
    """Without a file object, which costs several times as many system calls."""
    pieces = [os.read(descriptor, expected + 1)]
    while len(pieces[0]) != expected and pieces[-1]:
        pieces.append(os.read(descriptor, 1 << 16))
    return b"".join(pieces)


def write_all(descriptor: int, data: bytes) -> None:
    """A disk that is filling takes part of a write, and complains only of the next."""
    while data:
        data = data[os.write(descriptor, data) :]


def write_scratch(path: Path, data: bytes) -> None:
    """For a scratch file, which nobody reads meanwhile and which need not outlive us."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        write_all(descriptor, data)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, replacing: bytes | None = None) -> None:
    """With `replacing`, raises FileExistsError unless that is still what the file holds."""
    with _staged(path, data, mode) as staged:
        if replacing is not None and path.read_bytes() != replacing:
            raise FileExistsError(errno.EEXIST, "changed by somebody else", str(path))
        os.replace(staged, path)


def create_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Raises FileExistsError rather than overwrite anything."""
    with _staged(path, data, mode) as staged:
        os.link(staged, path)


def remove_unfinished(folder: Path) -> None:
    """What killed writers left. The caller must be the folder's only writer."""
    for staged in folder.glob(f"{_STAGED_PREFIX}*"):
        staged.unlink(missing_ok=True)


@contextlib.contextmanager
def _staged(path: Path, data: bytes, mode: int) -> Iterator[str]:
    descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=_STAGED_PREFIX)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        yield staged
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)


Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_recent(sign: Stamp, margin: float = 2) -> bool:
    """A file's time is coarse on some disks, so a stamp this young may not change with the next write."""
    return abs(time.time() - sign[3] / 1e9) < margin


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None
