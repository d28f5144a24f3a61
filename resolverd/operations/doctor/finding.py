"""One thing that the doctor saw."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    # fail: something that is configured cannot work.
    level: Literal["ok", "warn", "fail"]
    area: str
    message: str
    remedy: str = ""


def from_error(area: str, line: str, level: Literal["warn", "fail"] = "fail") -> Finding:
    """Our errors end with their remedy, after a semicolon."""
    message, _, remedy = line.rpartition("; ")
    return Finding(level, area, message or remedy, remedy if message else "correct it, and run the doctor again")
