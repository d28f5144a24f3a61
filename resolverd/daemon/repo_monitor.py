"""One watched repo: notices cheaply when it changes, and shields the other repos from its errors."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from resolverd.config.playbook_loader import REPO_PLAYBOOKS, playbook_files
from resolverd.config.repos import OWN_HOOK, Listing, Setup
from resolverd.daemon.index_repair import IndexRepair
from resolverd.daemon.open_reports import OpenReports
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import ReadyQueue
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.landing import journal
from resolverd.reports.folder.directories import PENDING, WORK, locks_path
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.index import INDEX_FILE
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import Stamp, is_recent, stamp_of

_REST_FACTOR = 20
# Is given a repo, its report folder if it has one, and that folder's inode. Says whether events are coming.
Watch = Callable[[Path, str | None, int], bool]


class RepoMonitor:
    def __init__(
        self, listing: Listing, setup: Setup, ledger: Ledger, ready_queue: ReadyQueue, problems: ProblemLog
    ) -> None:
        self.listing, self.path = listing, listing.path
        self._setup, self._ledger, self._ready_queue, self._problems = setup, ledger, ready_queue, problems
        # None while the repo cannot be read, is paused, or has resolving turned off.
        self.backlog: OpenReports | None = None
        self._queue = IndexRepair()
        self._foundation_file = f"{self.path}/{FOUNDATION_FILE}"
        self._foundation_stamp: Stamp | None = None
        self._repo_signs: object = None
        self._folder_signs: tuple[Stamp | None, ...] = ()
        self._scanned_signs: list[Stamp | None] | None = None
        self._rest_until = 0.0
        self._idle: tuple[str, int, str, Stamp] | None = None

    @property
    def has_pending_work(self) -> bool:
        """Something needs another look within a moment, rather than at the next sweep."""
        return self.backlog is not None and (self._queue.dirty or bool(self.backlog.unsettled.paths()))

    def sweep(self, *, thorough: bool, its_turn: bool, watch: Watch) -> None:
        """One stat when all is quiet. On its turn a few more, and a thorough look if they show anything."""
        known = self.backlog
        if not thorough and self._is_quiet(watch) and (not its_turn or self._is_as_scanned()):
            return
        thorough, self._idle = thorough or its_turn, None
        if thorough or known is None or known.has_reports or stamp_of(self._foundation_file) != self._foundation_stamp:
            self._refresh()
        if self.backlog is None:
            watch(self.path, None, 0)
            return
        place = str(self.backlog.repo.report_folder)
        signs = (stamp_of(place), stamp_of(f"{place}/{PENDING}"))
        watched = watch(self.path, place, signs[0][0]) if signs[0] else watch(self.path, None, 0)
        # A file edited in place leaves its folder's time alone, so without events each one has to be looked at.
        stale = signs != self._folder_signs or (not watched and signs[0] is not None and self.backlog.has_reports)
        if thorough or self.backlog is not known or (stale and time.monotonic() >= self._rest_until):
            young = any(sign and is_recent(sign) for sign in signs)
            self._folder_signs = () if young else signs
            self._scanned_signs = self._rarer_signs(place)
            self.scan()
        if due := self.backlog.due(time.time()):
            self.look(due)
        if self._queue.look_again_at and self._queue.look_again_at <= time.time():
            self._queue.touch()
        busy = self.backlog is None or self.backlog.has_reports or self._queue.dirty or self._queue.look_again_at
        if not busy and signs == self._folder_signs and signs[0] and signs[1]:
            self._idle = (place, signs[0][0], f"{place}/{PENDING}", signs[1])

    def scan(self) -> None:
        self._idle = None
        if self.backlog is None:
            return
        spent = time.thread_time()
        with self._guarded():
            if folder := self._open():
                with folder:
                    self.backlog.scan(folder)
                self._queue.touch()
            self._problems.clear(self.path)
        # Events see to new reports meanwhile; resting keeps a long backlog from being mostly scanned.
        self._rest_until = time.monotonic() + (time.thread_time() - spent) * _REST_FACTOR

    def look(self, paths: Collection[str]) -> None:
        known, self._idle = self.backlog, None
        self._refresh()
        if self.backlog is not known:
            self.scan()
        elif self.backlog is not None:
            with self._guarded():
                if folder := self._open():
                    with folder:
                        self.backlog.look(folder, [path for path in paths if path != INDEX_FILE])
                    self._queue.touch()

    def flush(self, *, at_once: bool = False) -> None:
        if self.backlog is not None and (unsettled := self.backlog.unsettled.paths()):
            self.look(unsettled)
        if self.backlog is not None and self._queue.dirty and (at_once or self._queue.is_due()):
            subject = self.backlog.repo.report_folder / INDEX_FILE
            with self._guarded(subject):
                self._queue.dirty = False
                if folder := self._open():
                    with folder:
                        self._queue.repair(folder, self.backlog.entries)
                    self._problems.clear(subject)

    def _is_quiet(self, watch: Watch) -> bool:
        """No reports, a live watch, and pending/ as it was. The rest can wait for its turn."""
        if self._idle is None:
            return False
        place, inode, pending, sign = self._idle
        return stamp_of(pending) == sign and watch(self.path, place, inode)

    def _is_as_scanned(self) -> bool:
        assert self._idle
        known = self.backlog
        self._refresh()
        signs = self._rarer_signs(self._idle[0])
        return self.backlog is known and signs is not None and signs == self._scanned_signs

    def _rarer_signs(self, place: str) -> list[Stamp | None] | None:
        """Of all that a scan reads besides pending/. None if they cannot vouch for it."""
        locks = locks_path(self.path) or f"{place}/{WORK}"
        signs = [stamp_of(place), stamp_of(f"{place}/{INDEX_FILE}"), stamp_of(locks)]
        is_unsettled = any(sign and is_recent(sign) for sign in signs)
        return None if is_unsettled or (signs[2] and journal.is_unfinished(self.path)) else signs

    def _refresh(self) -> None:
        """Reread the repo's own settings and playbooks if they changed, as they do when a branch is switched."""
        self._foundation_stamp = stamp_of(self._foundation_file)
        signs = (
            self._foundation_stamp,
            self._setup.trusts(self.listing),
            self._setup.is_paused(self.path),
            self._playbook_stamps(),
            os.access(self.path, os.X_OK),
        )
        if signs == self._repo_signs:
            return
        self._repo_signs, self.backlog = signs, None
        self._ready_queue.withdraw_all(self.path)
        with self._guarded():
            repo = self._setup.repo(self.listing)
            if repo.resolving and not self._setup.is_paused(self.path):
                self.backlog = OpenReports(repo, self._ledger, self._ready_queue, self._problems)
                for refusal in repo.refused_playbooks:
                    self._problems.report(refusal.partition(": ")[0], refusal)

    def _playbook_stamps(self) -> list[Stamp | None]:
        try:
            playbooks = playbook_files(f"{self.path}/{REPO_PLAYBOOKS}")
        except OSError:
            return [None]
        return [stamp_of(f"{self.path}/{OWN_HOOK}"), *map(stamp_of, playbooks)]

    def _open(self) -> Folder | None:
        assert self.backlog is not None
        folder = open_folder(self.backlog.repo.report_folder, self.path)
        if folder is None:
            self._start_afresh()
        return folder

    def _start_afresh(self) -> None:
        self._ready_queue.withdraw_all(self.path)
        self._queue = IndexRepair()
        if self.backlog is not None:
            self.backlog.forget()

    @contextlib.contextmanager
    def _guarded(self, subject: object = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever it is, the other repos carry on.
            self._problems.report(subject or self.path, explain(error, str(subject or self.path)))
            if subject is None:
                self._start_afresh()
                self._folder_signs = ()
            elif not isinstance(error, ResolverdError):
                self._queue.look_again_at = time.time()
