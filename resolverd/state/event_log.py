"""The event log in state_dir, which every run appends to. It rotates by size."""

import contextlib
import fcntl
import itertools
import os
from pathlib import Path

from resolverd.config.state_dir import StateDir, rotated_files

MAX_BYTES = 5 << 20


def append(state: StateDir, line: str) -> None:
    # Opened for each line, since another process may have rotated it.
    if not os.path.exists(state.path):
        state.create()
    descriptor = os.open(state.log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, f"{line}\n".encode())
        if os.fstat(descriptor).st_size > MAX_BYTES:
            _rotate(state.log_file, descriptor)
    finally:
        os.close(descriptor)


def _rotate(file: Path, descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if os.path.samestat(os.fstat(descriptor), file.stat()):  # Otherwise another process has just rotated it.
        names = [file, *rotated_files(file)]
        for source, target in reversed(list(itertools.pairwise(names))):
            with contextlib.suppress(FileNotFoundError):
                source.replace(target)
