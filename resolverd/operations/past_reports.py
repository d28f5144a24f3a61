"""Gathers all that is known of each report of a period: from its file if it has one, and from the ledger."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resolverd.config.repos import Repo
from resolverd.operations.report_index import ReportRow, read_row
from resolverd.redact import redact
from resolverd.reports.report import Status
from resolverd.state.known_answers import index_archives, learn
from resolverd.state.ledger.attempts import AttemptResult
from resolverd.state.ledger.events import Event, known_reason
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger


@dataclass(frozen=True, slots=True)
class PastReport:
    entry: HistoryEntry
    # None once it has been pruned or deleted.
    row: ReportRow | None
    events: Sequence[Event]
    attempts: Sequence[AttemptResult]
    # The fixer's kind and the cost, for each run.
    runs: Sequence[tuple[str, float | None]]

    @property
    def repo(self) -> str:
        return str(self.row.repo) if self.row else os.fsdecode(self.entry.repo)

    @property
    def headline(self) -> str:
        return self.row.headline if self.row else self.entry.headline or redact(self.entry.message)

    @property
    def status(self) -> str | None:
        """Resolved, failed or open. None for a report that was deleted before it ended."""
        if self.row:
            return self.row.status.value if self.row.status.finished else "open"
        return self.events[-1].status if self.events and not self.events[-1].is_retry else None

    @property
    def reason(self) -> str | None:
        if self.row:
            return known_reason(self.row.status, self.row.reason)
        return self.events[-1].reason if self.events else None

    @property
    def answered_at(self) -> float | None:
        """When the reporter first got an outcome, whoever gave it."""
        times = (self.entry.answered_at, *(each.at for each in self.events if not each.is_retry))
        return min(filter(None, times), default=None)


def past_reports(ledger: Ledger, repos: Collection[Repo], rows: Sequence[ReportRow], since: float) -> list[PastReport]:
    """Returns the reports filed since then in these repos, oldest first. `rows` are those in their folders now."""
    index_archives(repos, ledger.history)
    entries, events = _filed_since(ledger, since), ledger.events.by_report()
    known, by_path = {each.key: each for each in entries}, {repo.path: repo for repo in repos}
    recent = sorted((row for row in rows if row.filed_at >= since), key=lambda row: row.filed_at)
    # The daemon may be down, and it takes no note of what others have finished.
    if news := [row for row in recent if _is_news(row, by_path[row.repo], known.get(row.key), events.get(row.key, []))]:
        for found in filter(None, (read_row(by_path[row.repo], row) for row in news)):
            learn(found.repo, found.filed, ledger.history)
        entries, events = _filed_since(ledger, since), ledger.events.by_report()
    attempts, runs = defaultdict(list), defaultdict(list)
    for attempt in ledger.attempts.results_with_pruned():
        attempts[attempt.key].append(attempt)
    for key, kind, usd in ledger.budget.runs():
        runs[key].append((kind, usd))
    by_key, paths = {row.key: row for row in rows}, set(map(os.fsencode, by_path))
    return [
        PastReport(each, by_key.get(each.key), events.get(each.key, []), attempts[each.key], runs[each.key])
        for each in entries
        if each.key in by_key or each.repo in paths or _is_of_removed_worktree(each, paths)
    ]


def _filed_since(ledger: Ledger, since: float) -> list[HistoryEntry]:
    return ledger.history.select("filed_at >= ? ORDER BY filed_at", since)


def _is_news(row: ReportRow, repo: Repo, entry: HistoryEntry | None, events: Sequence[Event]) -> bool:
    if entry is None:
        return True
    if row.status is Status.RESOLVED and repo.trusted and entry.status != Status.RESOLVED:
        return True
    return row.status.finished and not (events and events[-1].agrees_with(row.status, row.reason))


def _is_of_removed_worktree(entry: HistoryEntry, repos: Collection[bytes]) -> bool:
    return entry.worktree_of in repos and not os.path.exists(entry.repo)
