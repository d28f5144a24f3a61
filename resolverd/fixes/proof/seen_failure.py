"""A check that showed the reported error, kept so that a later `retry` can tell that somebody has mended it."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.fixes.checks.results import CheckSummary


@dataclass(frozen=True, kw_only=True)
class SeenFailure:
    command: str
    summary: CheckSummary
    # The failures in it that the report is about. Empty if its output only resembles the report as a whole.
    reported: Sequence[str]

    def is_gone_in(self, now: CheckSummary) -> bool:
        # A test that was deleted or stashed fails no more, and is no fix.
        if (now.tests or 0) < (self.summary.tests or 0):
            return False
        is_comparable = bool(self.reported) and self.summary.is_itemised and now.is_itemised
        return now.passed or (is_comparable and now.failures.keys().isdisjoint(self.reported))
