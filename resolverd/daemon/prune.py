"""Removes what is past its retention, in all repos: finished reports, their logs, old ledger rows and workspaces."""

import contextlib
import functools
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Listing, Repo, Setup
from resolverd.config.state_dir import StateDir
from resolverd.daemon.retention.configs import announce
from resolverd.errors import ResolverdError, explain
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.index import drop_entries
from resolverd.reports.folder.prune import is_expired, remove_report, remove_staged_leftovers, unreadable_time
from resolverd.reports.folder.read import read_all
from resolverd.reports.report import report_key
from resolverd.state.known_answers import learn
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import remove_unfinished, stamp_of
from resolverd.util.gitdir import git_dir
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
    # Why reports that are past `retention_days` were kept.
    held: list[str] = field(default_factory=list)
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
            if listing.path not in just_loaded and not dry_run:
                announce(setup, listing, repo)
            days = retention[ledger.state.workspace_home(repo.path)] = repo.settings.retention_days
            if repo.resolving and days and (folder := open_folder(repo.report_folder, repo.path)):
                with folder:
                    held_days = functools.cache(functools.partial(_held_days, setup, listing, repo, stop, result))
                    _prune_repo(repo, folder, ledger, stop, result, held_days, dry_run)
            if not dry_run and (own := git_dir(repo.path)):
                remove_unfinished(own / "resolverd")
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


def _held_days(setup: Setup, listing: Listing, repo: Repo, stop: threading.Event, result: PruneResult) -> float:
    """Returns the longest retention that may be meant, and adds the reasons to the result."""
    # Imported here, since most runs find nothing to prune.
    from resolverd.daemon.retention.decide import find_holds

    holds = find_holds(setup, listing, repo, stop)
    result.held += [f"{repo.path}: {hold}" for hold in holds]
    return max((hold.days for hold in holds), default=repo.settings.retention_days)


def _prune_repo(
    repo: Repo,
    folder: Folder,
    ledger: Ledger,
    stop: threading.Event,
    result: PruneResult,
    held_days: Callable[[], float],
    dry_run: bool,
) -> None:
    """`held_days` runs git, so it is called only for what is past the repo's own retention."""
    now, days, attempts = time.time(), repo.settings.retention_days, ledger.attempts
    # Reports that somebody deleted leave logs too. Those that still exist are taken out of this set below.
    orphans = set() if dry_run else attempts.untouched_since(repo.path, now - days * DAY)
    removed: set[str] = set()
    to_unlist: set[str] = set()
    # The engine names unreadable reports, once they have had time to settle.
    unreadable: list[str] = []
    for filed in read_all(folder, unreadable):
        key, file = report_key(repo.path, filed.report.digest), folder.where(filed.path)
        orphans.discard(key)
        if stop.is_set():
            return
        if not (is_expired(filed, days, now) and is_expired(filed, held_days(), now)):
            continue
        if time_key := unreadable_time(filed.report):
            result.held.append(f"{file}: kept, since its {time_key} cannot be read; write it like 2026-01-31T14:30:00Z")
            continue
        if not dry_run:
            learn(repo, filed, ledger.history)
        if dry_run or remove_report(folder, filed):
            result.removed.append(PrunedReport(repo.path, filed.path, file, filed.report.error_id))
            removed.add(key)
            if not filed.archived:
                to_unlist.add(filed.report.name)
    if dry_run:
        return
    if to_unlist:
        drop_entries(folder, to_unlist)
    # A report that cannot be read just now would pass for a deleted one.
    if orphans and not unreadable:
        removed |= orphans & attempts.untouched_since(repo.path, now - held_days() * DAY)
    attempts.forget(removed)
    remove_staged_leftovers(folder)


def _remove_stale_scratch(state: StateDir) -> None:
    """Removes the scratch folders of killed runs whose reports were then deleted."""
    for folder in state.own_scratch_folders():
        if (stamp := stamp_of(folder)) and time.time() - stamp[2] / 1e9 > 7 * DAY:
            shutil.rmtree(folder, ignore_errors=True)
