"""What every request needs: the set-up as it is now, its repos, and their reports."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from starlette.exceptions import HTTPException

from resolverd.config.repos import Repo, Setup
from resolverd.errors import ResolverdError, explain
from resolverd.operations.find import FoundReport, listings_to_read, open_ledger
from resolverd.operations.report_index import ReportIndex, ReportRow, read_row
from resolverd.redact import redact
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line
from resolverd.web.credentials import Keys

FRESH_SECONDS = 3


@dataclass(frozen=True, slots=True)
class View:
    setup: Setup
    repos: dict[Path, Repo]
    problems: list[str]
    made_at: float


class WebContext:
    def __init__(self, loaded: Callable[[], Setup], *, is_daemon: bool) -> None:
        self.loaded, self._is_daemon = loaded, is_daemon
        self.roster, self.stopping = ReportIndex(), threading.Event()
        self.intake_codes: Counter[int] = Counter()
        self._view: View | None = None
        self._lock = threading.Lock()

    def keys(self) -> Keys:
        """Read each time, so that replacing the file ends every session at once."""
        return Keys.at(self.loaded().config.token_path)

    def view(self, *, within: float = FRESH_SECONDS) -> View:
        with self._lock:
            if self._view is None or time.monotonic() - self._view.made_at > within:
                self._view = self._look()
            return self._view

    def ledger(self) -> contextlib.closing[Ledger]:
        return open_ledger(self.loaded())

    def lines(self, problems: list[str] | None = None) -> list[ReportRow]:
        return self.roster.rows(self.view().repos.values(), [] if problems is None else problems)

    def find(self, wanted: str) -> FoundReport:
        """By key or error id. Of several with one id, the newest."""
        for _ in range(2):  # It may move between our listing it and our reading it.
            repos = self.view().repos
            named = [line for line in self.roster.rows(repos.values(), []) if wanted in (line.key, line.error_id)]
            line = max(named, key=lambda each: each.filed_at, default=None)
            if line and (found := read_row(repos[line.repo], line)):
                return found
        raise HTTPException(404, f"no report is called {one_line(redact(wanted), 80)!r}; it may have been pruned")

    def _look(self) -> View:
        # One of our own: the engine's is not for other threads.
        loaded = self.loaded()
        setup = Setup(loaded.config, loaded.arguments)
        repos, problems = {}, []
        for listing in setup.listings().values() if self._is_daemon else listings_to_read(setup, required=False):
            try:
                repos[listing.path] = setup.repo(listing)
            except (ResolverdError, OSError) as error:
                problems.append(explain(error, listing.path))
        return View(setup, repos, problems, time.monotonic())
