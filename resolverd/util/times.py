"""Parses and formats times. They are seconds since the epoch inside resolverd, and ISO 8601 in what it writes."""

import re
import time
from datetime import UTC, datetime

from resolverd.errors import UsageError

DAY = 86_400.0
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_FIRST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_LAST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_USUAL = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ -]?(\d\d)(\d\d)(\d\d)?)?Z?")


def parse_time(value: object) -> float | None:
    """Reads an ISO 8601, compact, epoch or HTTP-style time, as UTC if it has no zone. Returns None for nonsense."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value).strip().upper()
    for reader in (datetime.fromisoformat,) if _USUAL.fullmatch(text) else (_compact, _epoch, _iso, _mail):
        try:
            moment = reader(text)
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError, OSError):
            continue
        # A zero or a stray small number is no time, and believing it would get the report pruned.
        return seconds if _FIRST < seconds < _LAST else None
    return None


def parse_since(text: str, now: float) -> float:
    """Reads a time, or a span such as 12h that ends now."""
    span = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", text.strip().lower())
    moment = (
        now - float(span[1]) * {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}[span[2][0]]
        if span
        else parse_time(text)
    )
    if moment is None:
        raise UsageError(f"{text[:40]!r} is not a time; use a date such as 2026-01-31, or a span such as 12h or 7d")
    return moment


def format_time(seconds: float) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))


def format_span(seconds: float) -> str:
    for unit, size in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _compact(text: str) -> datetime:
    found = _COMPACT.fullmatch(text)
    if not found:
        raise ValueError(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
    return datetime(year, month, day, hour, minute, second)


def _epoch(text: str) -> datetime:
    seconds = float(text)
    for _finer_unit in ("milli", "micro", "nano"):
        if seconds > 1e11:
            seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)


def _iso(text: str) -> datetime:
    text = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text)
    # File names cannot hold colons on Windows, so some reporters write 14-30-22 everywhere.
    text = re.sub(r"[T_](\d\d)-(\d\d)-(\d\d)(?:-\d{3})?(?=Z|$)", r"T\1:\2:\3", text)
    return datetime.fromisoformat(re.sub(r" ?(?:UTC|GMT)$| (?=[+-]\d)", "", text))


def _mail(text: str) -> datetime:
    from email.utils import parsedate_to_datetime

    return parsedate_to_datetime(re.sub(r"GMT(?=[+-])", "", text))
