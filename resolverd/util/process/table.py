"""Reads facts about other processes, any of which may be gone, hidden from us, or refused for a moment."""

from collections.abc import Callable
from typing import TypeVar

_Fact = TypeVar("_Fact")


def if_known(read: Callable[[], _Fact]) -> _Fact | None:
    """Returns what a call of psutil gives, or None if the system does not tell."""
    import psutil

    try:
        return read()
    # On macOS, psutil passes some failed system calls on as one of the last three.
    except (psutil.Error, OSError, RuntimeError, SystemError):
        return None
