"""Pruning over all repos: finished reports past retention, and our logs of them."""

import contextlib
import shutil
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Listing, Repo, Setup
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
class Pruned:
    repo: Path
    # In the report folder.
    path: str
    file: str
    error_id: str


@dataclass
class Pruning:
    removed: list[Pruned] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def prune(
    setup: Setup, repos: Iterable[Listing | Repo], ledger: Ledger, stop: threading.Event, *, dry_run: bool = False
) -> Pruning:
    """A `Repo` must have just been read: an old `retention_days` could cost reports. A `Listing` is read here."""
    pruning = Pruning()
    retention: dict[Path, float] = {}
    for each in repos:
        try:
            if stop.is_set() or not (each.trusted if isinstance(each, Repo) else setup.trusts(each)):
                continue
            repo = each if isinstance(each, Repo) else setup.repo(each)
            retention[ledger.state.workspace_home(repo.path)] = repo.settings.retention_days
            if (
                repo.resolving
                and repo.settings.retention_days
                and (folder := open_folder(repo.report_folder, repo.path))
            ):
                with folder:
                    _prune_repo(repo, folder, ledger, stop, pruning, dry_run)
        except (ResolverdError, OSError) as error:
            pruning.problems.append(explain(error, each.path))
    if not dry_run:
        with contextlib.suppress(ResolverdError):
            ledger.outbox.prune(time.time())
            if days := setup.config.answer_retention_days:
                ledger.history.prune(time.time() - days * DAY)
        _remove_stale_scratch(setup.state.path / "scratch")
        for home in setup.state.path.glob("workspaces/*"):
            from resolverd.fixes.workspace.prune import prune_workspace

            try:
                prune_workspace(home, retention.get(home, setup.config.retention_days))
            except OSError as error:
                pruning.problems.append(explain(error, home))
    return pruning


def _prune_repo(
    repo: Repo, folder: Folder, ledger: Ledger, stop: threading.Event, pruning: Pruning, dry_run: bool
) -> None:
    now, days, attempts = time.time(), repo.settings.retention_days, ledger.attempts
    # Reports that somebody deleted leave logs too. Whichever we meet below are taken out again.
    forgotten = set() if dry_run else attempts.untouched_since(repo.path, now - days * DAY)
    unqueued: set[str] = set()
    # Unreadable reports are the engine's to name, once they have had time to settle.
    for filed in read_all(folder, problems=[]):
        key = report_key(repo.path, filed.report.digest)
        forgotten.discard(key)
        if stop.is_set():
            return
        expired = is_expired(filed.report, filed.file.status.st_mtime, days, now)
        if expired and not dry_run:
            learn(repo, filed, ledger.history)
        if expired and (dry_run or remove_report(folder, filed)):
            pruning.removed.append(Pruned(repo.path, filed.path, folder.where(filed.path), filed.report.error_id))
            forgotten.add(key)
            if not filed.archived:
                unqueued.add(filed.report.name)
    if unqueued and not dry_run:
        drop_entries(folder, unqueued)
    if not dry_run:
        attempts.forget(forgotten)
        remove_staged_leftovers(folder)


def _remove_stale_scratch(scratch: Path) -> None:
    """Left by a killed run whose report then went."""
    for folder in scratch.glob("*"):
        if (signs := stamp_of(folder)) and time.time() - signs[2] / 1e9 > 7 * DAY:
            shutil.rmtree(folder, ignore_errors=True)
