"""Turns file events into calls of `Engine.path_changed`. The sweep finds whatever the events miss."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from watchdog import events
from watchdog.observers.api import ObservedWatch

from resolverd import log
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.index import INDEX_FILE
from resolverd.reports.folder.read import is_open_path
from resolverd.util.spelling import real_path

if sys.platform == "darwin":
    from resolverd.daemon.fsevents import has_room_for, new_observer
else:
    from watchdog.observers import Observer as new_observer

    def has_room_for(folder: str, watched: Iterable[str]) -> bool:
        """All watches share one descriptor, and the kernel refuses one too many."""
        return True


# Takes a repo, and a path in its report folder or None for all of it.
OnChange = Callable[[Path, str | None], None]

# Opening and reading are left out, or each read of ours would cause another.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.FileClosedEvent if sys.platform == "linux" else events.FileModifiedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_RETRY_SECONDS = 60


class _Handler(events.FileSystemEventHandler):
    def __init__(self, repo: Path, folder: str, on_change: OnChange) -> None:
        self._repo, self._folder, self._on_change = repo, folder, on_change
        self.is_dead = False

    def dispatch(self, event: events.FileSystemEvent) -> None:
        for full in filter(None, (event.src_path, event.dest_path)):
            path = os.fsdecode(full)[len(self._folder) + 1 :]
            if isinstance(event, events.EventsLostEvent) or (event.is_directory and path in ("", PENDING)):
                # A new folder often gets the old one's inode, and lost events may have made a subfolder.
                self.is_dead = self.is_dead or path == ""
                self._on_change(self._repo, None)
            elif path == INDEX_FILE or is_open_path(path) or is_open_path(path, ".md"):
                self._on_change(self._repo, path)


@dataclass(frozen=True, slots=True)
class _Watch:
    folder: str
    inode: int
    handler: _Handler
    observed: ObservedWatch


class Watcher:
    def __init__(self, on_change: OnChange) -> None:
        self._on_change = on_change
        self._watches: dict[Path, _Watch] = {}
        self._not_before: dict[Path, float] = {}
        self._has_warned = False
        self._observer = new_observer()
        self._observer.start()

    def keep(self, repo: Path, folder: str | None, inode: int) -> bool:
        """Keeps the repo's watch on this folder, or removes it for None. Returns whether it was there already."""
        known = self._watches.get(repo)
        if known and (known.folder, known.inode) == (folder, inode) and not known.handler.is_dead:
            return True
        if known:
            with contextlib.suppress(KeyError, OSError):
                self._observer.unschedule(self._watches.pop(repo).observed)
        if folder and time.monotonic() >= self._not_before.get(repo, 0):
            self._start(repo, folder, inode)
        return False

    def _start(self, repo: Path, folder: str, inode: int) -> None:
        # Events name files as the disk spells them.
        real = str(real_path(folder))
        if not Path(real).is_relative_to(repo):
            return
        if not has_room_for(real, (watch.folder for watch in self._watches.values())):
            self._leave_to_sweep(repo, folder, f"there is room for only {len(self._watches)} watches")
            return
        handler = _Handler(repo, real, self._on_change)
        try:
            # One recursive watch, because a move out of a watch holds up its events for half a second.
            observed = self._observer.schedule(handler, real, recursive=True, event_filter=_EVENTS)
        except Exception as error:  # Each system refuses in its own way, and macOS with a SystemError.
            self._leave_to_sweep(repo, folder, None if isinstance(error, FileNotFoundError) else error)
        else:
            self._watches[repo] = _Watch(folder, inode, handler, observed)

    def _leave_to_sweep(self, repo: Path, folder: str, cause: object) -> None:
        if cause and not self._has_warned:
            self._has_warned = True
            log.warning("not-watching", folder=folder, cause=cause, effect="found by the sweep, within 2 s")
        self._not_before[repo] = time.monotonic() + _RETRY_SECONDS
