"""One line of the doctor's report."""

import functools
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    # fail: something that is configured cannot work.
    level: Literal["ok", "warn", "fail"]
    area: str
    message: str
    remedy: str = ""


ok = functools.partial(Finding, "ok")
warn = functools.partial(Finding, "warn")
fail = functools.partial(Finding, "fail")


def from_error(area: str, line: str, level: Literal["warn", "fail"] = "fail") -> Finding:
    """Makes a finding of one of our error messages, which end with their remedy after a semicolon."""
    message, _, remedy = line.rpartition("; ")
    return Finding(level, area, message or remedy, remedy if message else "correct it, and run the doctor again")
