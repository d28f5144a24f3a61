"""The invariants, and how a broken one is reported."""

import time
from collections.abc import Callable
from enum import StrEnum


class Invariant(StrEnum):
    LOST = "no report lost"
    TORN = "no report torn"
    STUCK = "no report stuck"
    TWICE = "no two runs of one report at once"
    MISSING = "no reporter found its file missing"
    EDIT = "no user edit lost"
    WHOLE = "a landing is whole or absent"
    RETRY = "resolved means the retry works"
    NOTES = "the notes agree with the tree"
    SEQUENCE = "every sequence keeps the promises"
    QUEUE = "the queue agrees with the reports"
    PROCESS = "no process leaked"
    DESCRIPTOR = "no descriptor leaked"
    THREAD = "no thread leaked"
    WORKSPACE = "no workspace leaked"
    MEMORY = "memory flat"
    CRASH = "no crash"
    FAULT = "each fault really happened"


class BrokenError(Exception):
    def __init__(self, invariant: Invariant, detail: str) -> None:
        super().__init__(f"{invariant}: {detail}")


class UnavailableError(Exception):
    """This system cannot stage the fault."""


def require(holds: object, invariant: Invariant, detail: str) -> None:
    if not holds:
        raise BrokenError(invariant, detail)


def eventually(
    problem: Callable[[], object], invariant: Invariant, seconds: float = 30, *, every: float = 0.02
) -> None:
    """Waits until `problem` returns nothing."""
    deadline = time.monotonic() + seconds
    while found := problem():
        require(time.monotonic() < deadline, invariant, f"after {seconds:g} s: {str(found)[:400]}")
        time.sleep(every)
