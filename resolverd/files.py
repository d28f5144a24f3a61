"""Writing a file outside a report folder so that nobody sees half of it."""

import contextlib
import errno
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

_STAGED_PREFIX = ".resolverd-"


def write_whole(path: Path, data: bytes, mode: int = 0o600, *, replacing: bytes | None = None) -> None:
    """With `replacing`, raises FileExistsError unless that is still what the file holds."""
    with _staged(path, data, mode) as staged:
        if replacing is not None and path.read_bytes() != replacing:
            raise FileExistsError(errno.EEXIST, "changed by somebody else", str(path))
        os.replace(staged, path)


def create_whole(path: Path, data: bytes, mode: int = 0o600) -> None:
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
