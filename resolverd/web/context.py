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
from resolverd.operations.decisions import decide
from resolverd.operations.error_rows import ErrorRow
from resolverd.operations.find import FoundReport, listings_to_read, open_ledger
from resolverd.operations.notices import notices
from resolverd.operations.report_index import ReportIndex, ReportRow, read_row
from resolverd.redact import redact
from resolverd.reports.report import short_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line
from resolverd.web.credentials import Credentials
from resolverd.web.decider import Decider

FRESH_SECONDS = 3


@dataclass(frozen=True, slots=True)
class RepoList:
    """The repos that could be loaded at one moment, and what was wrong with the rest."""

    setup: Setup
    repos: dict[Path, Repo]
    problems: list[str]
    made_at: float


class WebContext:
    def __init__(self, setup: Callable[[], Setup], *, is_daemon: bool) -> None:
        self.setup, self._is_daemon = setup, is_daemon
        self.index, self.stopping = ReportIndex(), threading.Event()
        self.decider = Decider(self._decide, self.stopping)
        self.intake_codes: Counter[int] = Counter()
        self._repo_list: RepoList | None = None
        self._notices: tuple[RepoList, list[str]] | None = None
        self._lock, self._notices_lock = threading.Lock(), threading.Lock()

    def credentials(self) -> Credentials:
        # Read each time, so that replacing the file ends every session at once.
        return Credentials.load(self.setup().config.token_path)

    def repo_list(self, *, max_age: float = FRESH_SECONDS) -> RepoList:
        with self._lock:
            if self._repo_list is None or time.monotonic() - self._repo_list.made_at > max_age:
                self._repo_list = self._list_repos()
            return self._repo_list

    def notices(self) -> list[str]:
        """What `status` warns of. It is as fresh as the list of repos."""
        repo_list = self.repo_list()
        with self._notices_lock:
            if self._notices is None or self._notices[0] is not repo_list:
                with self.ledger() as ledger:
                    self._notices = repo_list, notices(repo_list.setup, ledger)
            return self._notices[1]

    def ledger(self) -> contextlib.closing[Ledger]:
        return open_ledger(self.setup())

    def rows(self, problems: list[str] | None = None) -> list[ReportRow]:
        return self.index.rows(self.repo_list().repos.values(), [] if problems is None else problems)

    def read(self, row: ReportRow) -> FoundReport | None:
        """The row's whole report, unless it has moved since the row was made."""
        repo = self.repo_list().repos.get(row.repo)
        return read_row(repo, row) if repo else None

    def find(self, wanted: str) -> FoundReport:
        return self.locate(wanted)[1]

    def locate(self, wanted: str) -> tuple[ReportRow, FoundReport, list[ReportRow]]:
        """The report with this key, short key or error id, and all the rows. Of several with one id, the newest."""
        for _ in range(2):  # It may move between our listing it and our reading it.
            rows = self.rows()
            named = [row for row in rows if wanted in (row.key, row.error_id)]
            named = named or [row for row in rows if wanted == short_key(row.key)]
            row = max(named, key=lambda each: each.filed_at, default=None)
            if row and (found := self.read(row)):
                return row, found, rows
        raise HTTPException(404, f"no report is called {one_line(redact(wanted), 80)!r}; it may have been pruned")

    def _decide(self, action: str, error: ErrorRow, reason: str) -> str:
        try:
            found = self.read(error.lead) or self.find(error.lead.key)
        except HTTPException as missing:
            raise ResolverdError(missing.detail) from None
        with self.ledger() as ledger:
            return decide(action, found, ledger, reason=reason).message

    def _list_repos(self) -> RepoList:
        # A copy, since the engine's set-up is not safe to use from other threads.
        setup = self.setup().copy()
        repos, problems = {}, []
        for listing in setup.listings().values() if self._is_daemon else listings_to_read(setup, required=False):
            try:
                repos[listing.path] = setup.repo(listing)
            except (ResolverdError, OSError) as error:
                problems.append(explain(error, listing.path))
        return RepoList(setup, repos, problems, time.monotonic())
