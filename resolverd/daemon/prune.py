"""Removes what is past its retention, in all repos: finished reports, their logs, old ledger rows and workspaces."""

import contextlib
import shutil
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Listing, Repo, Setup
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError, explain
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.index import drop_entries
from resolverd.reports.folder.prune import is_expired, remove_report, remove_staged_leftovers
from resolverd.reports.folder.read import read_all
from resolverd.reports.report import report_key
from resolverd.state.known_answers import learn
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import stamp_of
from resolverd.util.times import DAY


@dataclass(frozen=True, slots=True)
class PrunedReport:
    repo: Path
    # In the report folder.
    path: str
    file: str
    error_id: str


@dataclass
class PruneResult:
    removed: list[PrunedReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def prune(
    setup: Setup,
    listings: Iterable[Listing],
    ledger: Ledger,
    stop: threading.Event,
    *,
    just_loaded: Mapping[Path, Repo] = {},
    dry_run: bool = False,
) -> PruneResult:
    """Loads each repo afresh, unless it is in `just_loaded`: an outdated `retention_days` could cost reports."""
    result = PruneResult()
    retention: dict[Path, float] = {}
    for listing in listings:
        try:
            if stop.is_set() or not setup.trusts(listing):
                continue
            repo = just_loaded.get(listing.path) or setup.repo(listing)
            days = retention[ledger.state.workspace_home(repo.path)] = repo.settings.retention_days
            if repo.resolving and days and (folder := open_folder(repo.report_folder, repo.path)):
                with folder:
                    _prune_repo(repo, folder, ledger, stop, result, dry_run)
        except (ResolverdError, OSError) as error:
            result.problems.append(explain(error, listing.path))
    if not dry_run:
        with contextlib.suppress(ResolverdError):
            ledger.outbox.prune(time.time())
            if days := setup.config.answer_retention_days:
                ledger.history.prune(time.time() - days * DAY)
        _remove_stale_scratch(setup.state)
        for home in setup.state.own_workspace_homes():
            # Imported here, since it is slow to import and many users have no workspace.
            from resolverd.fixes.workspace.prune import prune_workspace

            try:
                prune_workspace(home, retention.get(home, setup.config.retention_days))
            except OSError as error:
                result.problems.append(explain(error, home))
    return result


def _prune_repo(
    repo: Repo, folder: Folder, ledger: Ledger, stop: threading.Event, result: PruneResult, dry_run: bool
) -> None:
    now, days, attempts = time.time(), repo.settings.retention_days, ledger.attempts
    # Reports that somebody deleted leave logs too. Those that still exist are taken out of this set below.
    forgotten = set() if dry_run else attempts.untouched_since(repo.path, now - days * DAY)
    to_unlist: set[str] = set()
    # The engine names unreadable reports, once they have had time to settle.
    for filed in read_all(folder, problems=[]):
        key = report_key(repo.path, filed.report.digest)
        forgotten.discard(key)
        if stop.is_set():
            return
        expired = is_expired(filed.report, filed.file.status.st_mtime, days, now)
        if expired and not dry_run:
            learn(repo, filed, ledger.history)
        if expired and (dry_run or remove_report(folder, filed)):
            result.removed.append(PrunedReport(repo.path, filed.path, folder.where(filed.path), filed.report.error_id))
            forgotten.add(key)
            if not filed.archived:
                to_unlist.add(filed.report.name)
    if to_unlist and not dry_run:
        drop_entries(folder, to_unlist)
    if not dry_run:
        attempts.forget(forgotten)
        remove_staged_leftovers(folder)


def _remove_stale_scratch(state: StateDir) -> None:
    """Removes the scratch folders of killed runs whose reports were then deleted."""
    for folder in state.own_scratch_folders():
        if (stamp := stamp_of(folder)) and time.time() - stamp[2] / 1e9 > 7 * DAY:
            shutil.rmtree(folder, ignore_errors=True)
