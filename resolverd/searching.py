"""Searches a report with a playbook's pattern, so that no pattern can freeze the daemon."""

import functools
from typing import TYPE_CHECKING, Any

from resolverd import log
from resolverd.reports.report import Report
from resolverd.util.text import compiled, printable

if TYPE_CHECKING:
    import regex

_SEARCH_SECONDS = 0.5
_SHORT = 2000
_vouched_for: set[str] = set()


def vouch_for(pattern: str) -> None:
    """It is quick on any short text, so there it needs no timer, which would cost more than the search."""
    _vouched_for.add(pattern)


class Searchable:
    def __init__(self, report: Report) -> None:
        self._error_id = report.error_id
        # Reporters paste terminal output, colour and CRLF included.
        self._forms = [
            form
            for text in (report.message, report.trace)
            for form in ((printable(text), text) if "\x1b" in text or "\r" in text else (text,))
        ]

    def search(self, pattern: str) -> dict[str, Any] | None:
        """What it captures in the message, or else in the trace."""
        for form in self._forms:
            if len(form) <= _SHORT and pattern in _vouched_for:
                if quick := compiled(pattern).search(form):
                    return quick.groupdict("")
                continue
            try:
                # Giving up the interpreter's lock costs more than searching a short text.
                found = _timed(pattern).search(form, concurrent=len(form) > _SHORT, timeout=_SEARCH_SECONDS)
            except TimeoutError:
                log.warning("pattern-too-slow", pattern=pattern, error_id=self._error_id, effect="taken as no match")
                return None
            if found:
                return found.groupdict("")
        return None


@functools.lru_cache(maxsize=1000)
def _timed(pattern: str) -> "regex.Pattern[str]":
    """Unlike re's, its search can be timed: ".*x" on one minified line would otherwise freeze the daemon."""
    import regex

    return regex.compile(pattern)
