"""Reads which paths a repo tracks from git's index files, because nothing may run in an untrusted repo."""

import functools
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from resolverd.util.files import Stamp, stamp_of

_HEADER_BYTES, _STATUS_BYTES = 12, 40
_HAS_MORE_FLAGS = 0x40


def tracks_any(shared: Path, prefix: bytes) -> bool:
    """Whether any checkout of the repo with this git folder tracks a path that starts with `prefix`."""
    config = shared / "config"
    is_sha256 = config.is_file() and re.search(rb"(?im)^\s*objectformat\s*=\s*sha256", config.read_bytes())
    # With core.splitIndex, most entries are in a shared index.
    files = (
        file
        for folder in (shared, *shared.glob("worktrees/*"))
        for file in (folder / "index", *folder.glob("sharedindex.*"))
    )
    return any(_lists(file, stamp_of(file), prefix, 32 if is_sha256 else 20) for file in files if file.is_file())


@functools.lru_cache(maxsize=256)
def _lists(file: Path, _stamp: Stamp | None, prefix: bytes, hash_bytes: int) -> bool:
    try:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # The paths are sorted, so a large index is seldom read far.
            return next((path for path in _paths(data, hash_bytes) if path >= prefix), b"").startswith(prefix)
    except (FileNotFoundError, ValueError, IndexError):  # Gone, empty or cut short.
        return False


def _paths(data: mmap.mmap, hash_bytes: int) -> Iterator[bytes]:
    """Yields each entry's path, by the layout in gitformat-index(5)."""
    version, count = int.from_bytes(data[4:8]), int.from_bytes(data[8:12])
    start, path = _HEADER_BYTES, b""
    for _ in range(count if data[:4] == b"DIRC" else 0):
        flags = start + _STATUS_BYTES + hash_bytes
        name = flags + (4 if data[flags] & _HAS_MORE_FLAGS else 2)
        # Version 4 stores how much of the last path to drop, then what to add, and has no padding.
        dropped, name = _varint(data, name) if version == 4 else (len(path), name)
        if (end := data.find(b"\0", name)) < 0:
            return
        path = path[: len(path) - dropped] + data[name:end]
        start = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
        yield path


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    """Returns the number stored there, and where it ends."""
    value = data[at] & 0x7F
    while data[at] & 0x80 and value < len(data):
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
