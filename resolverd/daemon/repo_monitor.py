"""One watched repo: notices cheaply when it changes, and keeps its errors from stopping the other repos.

It compares stamps (a file's inode, size and times) for two things. If the repo's settings have changed, it loads them
again. If the report folder has changed since the last scan, it scans again.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from resolverd.config.playbook_loader import REPO_PLAYBOOKS, playbook_files
from resolverd.config.repos import OWN_HOOK, Listing, Repo, Setup
from resolverd.daemon import deleted_reviews
from resolverd.daemon.index_repair import IndexRepair
from resolverd.daemon.open_reports import OpenReports
from resolverd.daemon.paused_reports import PausedReports
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import ReadyQueue
from resolverd.daemon.retention.configs import announce
from resolverd.daemon.waiting_notes import WaitingNotes
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.landing import journal
from resolverd.reports.folder.directories import PENDING, WORK, locks_path
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.git_exclude import exclude_from_git
from resolverd.reports.folder.index import INDEX_FILE
from resolverd.reports.folder.review_copies import ReviewCopy
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import Stamp, is_recent, stamp_of
from resolverd.util.worktrees import is_worktree_of

# After a scan, the next one waits this many times as long as it took.
_REST_FACTOR = 20
# `Watcher.keep`: takes a repo, its report folder or None, and the folder's inode. Returns whether events are coming.
KeepWatch = Callable[[Path, str | None, int], bool]


class RepoMonitor:
    def __init__(
        self, listing: Listing, setup: Setup, ledger: Ledger, ready_queue: ReadyQueue, problems: ProblemLog
    ) -> None:
        self.listing, self.path = listing, listing.path
        self._setup, self._ledger, self._ready_queue, self._problems = setup, ledger, ready_queue, problems
        # None while the repo cannot be read, is paused, or has resolving turned off.
        self.reports: OpenReports | None = None
        self._paused: PausedReports | None = None
        self._index = IndexRepair()
        # Strings, since a Path costs more to use than the stat does.
        self._foundation_file, self._folder, self._pending = f"{self.path}/{FOUNDATION_FILE}", "", ""
        self._loaded_stamps: tuple[object, ...] = ()
        # By path, from just before the last scan. A stamp that was too recent to trust is left out.
        self._scanned_stamps: dict[str, Stamp | None] = {}
        self._scanned_locks: str | None = None
        # Of pending/, from when the repo was found idle and watched. Whatever reads the repo again clears it.
        self._idle_stamp: Stamp | None = None
        self._rest_until = 0.0
        self._deleted_reviews: list[ReviewCopy] = []
        # The report folder, until it has been seen and put out of `git status`.
        self._to_exclude: Path | None = None

    @property
    def repo(self) -> Repo:
        assert self.reports
        return self.reports.repo

    @property
    def waiting_notes(self) -> WaitingNotes | None:
        reports = self.reports or self._paused
        return reports.waiting_notes if reports else None

    @property
    def has_pending_work(self) -> bool:
        """Whether `flush` has something to do, which should not wait for the next sweep."""
        return self.reports is not None and (self._index.dirty or bool(self.reports.unsettled))

    @property
    def is_at_rest(self) -> bool:
        """Whether every report has its outcome, and nothing is to be looked at again unless a file changes."""
        if self.has_pending_work or self._index.retry_at or self._deleted_reviews:
            return False
        notes = self.waiting_notes
        awaited = self.reports and self.reports.due(math.inf) - self.reports.wanted_files.keys()
        return not awaited and not (notes and notes.waiters)

    def is_gone(self) -> bool:
        """Whether it was a worktree, and has been removed or moved since the engine last looked for them."""
        return self.listing.main is not None and not is_worktree_of(self.path, [self.listing.main])

    def read(self, paths: Collection[str]) -> None:
        """Reads these paths of the report folder, and queues the reports that need work."""
        self._idle_stamp = None
        if self._reload_if_changed():
            self.scan()
        elif self.reports:
            with self._guarded(), self._open_folder() as folder:
                if folder:
                    self.reports.read(folder, [path for path in paths if path != INDEX_FILE])
                    self._index.mark_dirty()

    def scan(self) -> None:
        """Like `read`, for every file in the report folder that has changed."""
        self._idle_stamp = None
        if self.reports is None:
            return
        self._record_stamps()
        started = time.thread_time()
        with self._guarded(), self._open_folder() as folder:
            if folder:
                self.reports.scan(folder)
                self._index.mark_dirty()
            self._deleted_reviews = deleted_reviews.deleted_reviews(self.repo)
            self._problems.clear(self.path)
        # Events bring new reports meanwhile. Without the rest, a long backlog would spend most of its time in scans.
        self._rest_until = time.monotonic() + (time.thread_time() - started) * _REST_FACTOR

    def is_idle(self, keep_watch: KeepWatch) -> bool:
        """Whether there are no reports and no sign of any. That takes one stat while events are coming, else three."""
        if self._idle_stamp:
            return stamp_of(self._pending) == self._idle_stamp
        if self.reports is None or self.reports.has_any or self._index.retry_at or self._has_changed(self._pending):
            return False
        if self._deleted_reviews:
            return False
        folder = self._scanned_stamps.get(self._folder)
        if folder and keep_watch(self.path, self._folder, folder[0]) and self._scanned_stamps[self._pending]:
            self._idle_stamp = self._scanned_stamps[self._pending]
            return True
        return not self._has_changed(self._folder) and stamp_of(self._foundation_file) == self._loaded_stamps[0]

    def sweep(self, keep_watch: KeepWatch, *, force: bool, full_check: bool) -> None:
        """Renews the watch, and scans if anything has changed. Only a `full_check` sees every kind of change."""
        self._idle_stamp = None
        force |= self._reload_if_changed()
        if self.reports is None:
            keep_watch(self.path, None, 0)
            if self._paused:
                self._exclude_folder()
                self._paused.scan()
            return
        folder = stamp_of(self._folder)
        watched = keep_watch(self.path, self._folder, folder[0]) if folder else keep_watch(self.path, None, 0)
        if force or self._needs_scan(self.reports.has_any, watched, full_check):
            self.scan()
        if self._deleted_reviews:
            self._restore_merged()
        if due := self.reports.due(time.time()):
            self.read(due)
        if self._index.retry_at and self._index.retry_at <= time.time():
            self._index.mark_dirty()

    def flush(self, *, at_once: bool = False) -> None:
        """Rereads half-written files, and repairs pending.json if that is due."""
        if self.reports and self.reports.unsettled:
            self.read(list(self.reports.unsettled))
        if self.reports and self._index.dirty and (at_once or self._index.is_due()):
            subject = f"{self._folder}/{INDEX_FILE}"
            self._index.dirty, self._idle_stamp = False, None
            try:
                with self._open_folder() as folder:
                    if folder:
                        self._index.repair(folder, self.reports.entries())
                        self._problems.clear(subject)
            except Exception as error:  # Whatever it is, the other repos carry on.
                self._report(subject, error)
                if not isinstance(error, ResolverdError):
                    self._index.retry_at = time.time()

    def _restore_merged(self) -> None:
        with self._guarded():
            state = self._ledger.state
            if merged := [each for each in self._deleted_reviews if deleted_reviews.is_merged(each, self.repo, state)]:
                for copy in merged:
                    deleted_reviews.restore(copy, self.repo)
                self.scan()

    def _needs_scan(self, has_reports: bool, watched: bool, full_check: bool) -> bool:
        if full_check:
            is_stale = has_reports or not watched or any(map(self._has_changed, self._scanned_paths()))
            return is_stale or self._lock_names() != self._scanned_locks
        # A file edited in place leaves its folder's stamp alone, so without events each report has to be checked.
        is_stale = (has_reports and not watched) or self._has_changed(self._folder) or self._has_changed(self._pending)
        return is_stale and time.monotonic() >= self._rest_until

    def _record_stamps(self) -> None:
        stamps = {path: stamp_of(path) for path in self._scanned_paths()}
        self._scanned_stamps = {path: stamp for path, stamp in stamps.items() if not (stamp and is_recent(stamp))}
        names = self._lock_names()
        # The journal of an unfinished landing is among the locks, and needs a scan for as long as it is there.
        self._scanned_locks = None if names and journal.is_unfinished(self.path) else names

    def _scanned_paths(self) -> list[str]:
        return [self._folder, self._pending, f"{self._folder}/{INDEX_FILE}"]

    def _lock_names(self) -> str:
        """Names rather than a stamp, which our own writes there at start-up would make too recent to trust."""
        try:
            return "/".join(os.listdir(locks_path(self.path) or f"{self._folder}/{WORK}"))
        except OSError:
            return ""

    def _has_changed(self, path: str) -> bool:
        return path not in self._scanned_stamps or stamp_of(path) != self._scanned_stamps[path]

    def _reload_if_changed(self) -> bool:
        """Loads the repo's settings and playbooks if they changed, as on a switch of branch. Returns whether it did."""
        stamps = (
            stamp_of(self._foundation_file),
            self._setup.trusts(self.listing),
            self._setup.is_paused(self.path),
            self._playbook_stamps(),
            os.access(self.path, os.X_OK),
            is_gone := self.is_gone(),
        )
        if stamps == self._loaded_stamps:
            return False
        self._loaded_stamps, self.reports, self._paused = stamps, None, None
        self._ready_queue.withdraw_all(self.path)
        if is_gone:
            return True
        with self._guarded():
            repo = self._setup.repo(self.listing)
            self._to_exclude = repo.report_folder
            announce(self._setup, self.listing, repo)
            if repo.resolving and self._setup.is_paused(self.path):
                self._paused = PausedReports(repo, self._ledger)
            elif repo.resolving:
                self._folder, self._pending = str(repo.report_folder), f"{repo.report_folder}/{PENDING}"
                self.reports = OpenReports(repo, self._ledger, self._ready_queue, self._problems)
                for refusal in repo.refused_playbooks:
                    self._problems.report(refusal.partition(": ")[0], refusal)
        return True

    def _playbook_stamps(self) -> list[Stamp | None]:
        try:
            playbooks = playbook_files(f"{self.path}/{REPO_PLAYBOOKS}")
        except OSError:
            return [None]
        return [stamp_of(f"{self.path}/{OWN_HOOK}"), *map(stamp_of, playbooks)]

    def _open_folder(self) -> contextlib.AbstractContextManager[Folder | None]:
        folder = open_folder(self.repo.report_folder, self.path)
        if folder is None:
            self._forget_reports()
        else:
            self._exclude_folder()
        return folder or contextlib.nullcontext()

    def _exclude_folder(self) -> None:
        """Puts the folder out of `git status`, which a reporter that is not ours will not have done."""
        if self._to_exclude and os.path.isdir(self._to_exclude):
            exclude_from_git(self._to_exclude, recheck=False)
            self._to_exclude = None

    def _report(self, subject: Path | str, error: Exception) -> None:
        if not self.is_gone():
            self._problems.report(subject, explain(error, subject))

    def _forget_reports(self) -> None:
        self._ready_queue.withdraw_all(self.path)
        self._index = IndexRepair()
        if self.reports:
            self.reports.forget()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever it is, the other repos carry on.
            self._report(self.path, error)
            self._forget_reports()
            self._scanned_stamps = {}
