"""Chooses reports by their rows, alike for `list`, `dismiss` and the page."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.operations.repo_names import is_called
from resolverd.operations.report_index import ReportRow
from resolverd.reports.outcome import Reason
from resolverd.util.text import one_line
from resolverd.util.times import parse_since


@dataclass(frozen=True)
class RowFilter:
    """A row must have one of the values in each sequence that is not empty."""

    # Names or paths. A repo stands for its worktrees too.
    repo: Sequence[str] = ()
    severity: Sequence[str] = ()
    reason: Sequence[str] = ()
    playbook: Sequence[str] = ()
    status: Sequence[str] = ()
    category: Sequence[str] = ()
    # Filed at this time or later.
    since: float = 0
    # Words, all of which must be in what the row shows or in the whole message, in any order and case.
    search: str = ""

    @classmethod
    def of(cls, *, since: str | None = None, search: str | None = None, **choices: Sequence[str]) -> "RowFilter":
        """Makes a filter from a command's options, and refuses those that cannot be meant."""
        if unknown := set(choices.get("reason", ())).difference(Reason):
            raise UsageError(f"--reason {one_line(unknown.pop())}: no such reason; use one of {', '.join(Reason)}")
        return cls(since=parse_since(since, time.time()) if since else 0, search=search or "", **choices)

    def matches(self, row: ReportRow) -> bool:
        pairs = (
            (self.severity, row.severity),
            (self.reason, row.reason),
            (self.playbook, row.playbook),
            (self.status, row.status),
            (self.category, row.category),
        )
        return (
            all(not wanted or value in wanted for wanted, value in pairs)
            and row.filed_at >= self.since
            and (not self.repo or self._has_repo(row))
            and all(word in row.searchable for word in self._words)
        )

    @functools.cached_property
    def _words(self) -> list[str]:
        return self.search.casefold().split()

    @functools.cached_property
    def _verdicts(self) -> dict[Path, bool]:
        return {}

    def _has_repo(self, row: ReportRow) -> bool:
        if row.repo not in self._verdicts:
            checkouts = list(filter(None, (row.repo, row.main)))
            self._verdicts[row.repo] = row.label in self.repo or any(
                is_called(each, name) for name in self.repo for each in checkouts
            )
        return self._verdicts[row.repo]
