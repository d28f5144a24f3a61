"""Matches each of a repo's open reports once, and on the engine's thread only if that is quick."""

import contextlib
from typing import TYPE_CHECKING

from resolverd.config.playbook import SlowMatchError
from resolverd.config.repos import Repo
from resolverd.reports.folder.read import FiledReport

if TYPE_CHECKING:
    from resolverd.resolver.plan import MatchCache

# With this many reports in the MATCH lane, the repo's next ones join them untried, since each try holds up every repo.
_MOST_SLOW = 3


class ReportMatches:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._by_path: dict[str, MatchCache] = {}
        self._slow: set[str] = set()

    def at_once(self, filed: FiledReport) -> "MatchCache | None":
        """Returns what the report matches, or None if that is for the MATCH lane to find."""
        from resolverd.resolver.plan import match_report

        cache = self._by_path.get(filed.path)
        if cache or len(self._slow) < _MOST_SLOW:
            with contextlib.suppress(SlowMatchError):
                cache = match_report(self._repo, filed.report, cache, at_once=True)
                self.remember(filed.path, cache)
                return cache
        self._slow.add(filed.path)
        return None

    def remember(self, path: str, cache: "MatchCache") -> None:
        self._by_path[path] = cache
        self._slow.discard(path)

    def forget(self, path: str) -> None:
        self._by_path.pop(path, None)
        self._slow.discard(path)
