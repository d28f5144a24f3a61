"""The reports that are ready for a worker, most urgent first, and those that are running."""

import heapq
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.config.playbook import FixerKind
from resolverd.reports.policy import Lane

if TYPE_CHECKING:
    from resolverd.resolver.plan import MatchCache


@dataclass(frozen=True, order=True, slots=True)
class QueuedReport:
    """A report that needs a worker. The most urgent sorts first."""

    rank: tuple[int, float]
    path: str
    repo: Path = field(compare=False)
    digest: str = field(compare=False)
    lane: Lane = field(compare=False)
    match_cache: "MatchCache | None" = field(default=None, compare=False)
    error_id: str = field(default="", compare=False)
    # Of the playbook that is next.
    fixer: FixerKind | None = field(default=None, compare=False)
    may_decline: bool = field(default=False, compare=False)


class ReadyQueue:
    """A heap for each lane of each repo, so that passing over a locked checkout costs nothing per report."""

    def __init__(self) -> None:
        self._heaps: dict[Lane, dict[Path, list[QueuedReport]]] = {lane: {} for lane in Lane}
        # Entries that are in a heap but not here are withdrawn, and are dropped when they reach the top.
        self._current: dict[tuple[Path, str], QueuedReport] = {}
        self._skipped: set[Path] = set()
        self.running: dict[tuple[Path, str], QueuedReport] = {}
        # The digest of the one report to take, leaving all others alone.
        self.only: str | None = None

    def __len__(self) -> int:
        return len(self._current) + len(self.running)

    def offer(self, queued: QueuedReport) -> None:
        if self.only not in (None, queued.digest) or (queued.repo in self._skipped and queued.lane.needs_checkout):
            return
        known = self._current.get((queued.repo, queued.digest))
        if known is None or known != queued or known.lane is not queued.lane:
            self._current[queued.repo, queued.digest] = queued
            heapq.heappush(self._heaps[queued.lane].setdefault(queued.repo, []), queued)

    def is_waiting(self, repo: Path, digest: str) -> bool:
        return (repo, digest) in self._current

    def waiting(self) -> list[QueuedReport]:
        return list(self._current.values())

    def ask_ahead(self, reports: Iterable[QueuedReport]) -> None:
        """Puts these reports, and no others, in the WHEN lane. They keep their places in their own lanes too."""
        heaps = self._heaps[Lane.WHEN] = {}
        for queued in reports:
            heapq.heappush(heaps.setdefault(queued.repo, []), queued)

    def withdraw(self, repo: Path, digest: str, path: str) -> None:
        # One report can have a file in two places, and the queued one may be the other.
        if (queued := self._current.get((repo, digest))) and queued.path == path:
            del self._current[repo, digest]

    def withdraw_all(self, repo: Path) -> None:
        for heaps in self._heaps.values():
            for queued in heaps.pop(repo, []):
                self.withdraw(repo, queued.digest, queued.path)

    def skip_checkout(self, repo: Path) -> None:
        """From now on, takes only those of the repo's reports that need no command."""
        self._skipped.add(repo)
        for queued in list(self._current.values()):
            if queued.repo == repo and queued.lane.needs_checkout:
                self.withdraw(repo, queued.digest, queued.path)

    def first(self, lane: Lane, skipping: Container[Path]) -> QueuedReport | None:
        """The lane's most urgent report, outside the repos in `skipping`."""
        heaps = self._heaps[lane]
        for repo, heap in list(heaps.items()):
            while heap and self._current.get((repo, heap[0].digest)) is not heap[0]:
                heapq.heappop(heap)
            if not heap:
                del heaps[repo]
        return min((heap[0] for repo, heap in heaps.items() if repo not in skipping), default=None)

    def next_of(self, repo: Path, lane: Lane, count: int) -> list[QueuedReport]:
        """The repo's most urgent reports in the lane, up to that many."""
        heap, found = self._heaps[lane].get(repo, []), list[QueuedReport]()
        while heap and len(found) < count:
            if self._current.get((repo, heap[0].digest)) is (queued := heapq.heappop(heap)):
                found.append(queued)
        for queued in found:
            heapq.heappush(heap, queued)
        return found

    def start(self, queued: QueuedReport) -> None:
        self.withdraw(queued.repo, queued.digest, queued.path)
        self.running[queued.repo, queued.digest] = queued

    def end(self, queued: QueuedReport) -> None:
        del self.running[queued.repo, queued.digest]

    def lanes_in_demand(self) -> list[Lane]:
        return [lane for lane, heaps in self._heaps.items() if heaps]

    def running_in(self, lane: Lane) -> list[QueuedReport]:
        return [queued for queued in self.running.values() if queued.lane is lane]
