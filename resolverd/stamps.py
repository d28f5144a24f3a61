"""Tells from one stat whether a file has changed."""

import os
import time
from pathlib import Path

Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_young(sign: Stamp, margin: float = 2) -> bool:
    """A file's time is coarse on some disks, so a stamp this young may not change with the next write."""
    return abs(time.time() - sign[3] / 1e9) < margin


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None
