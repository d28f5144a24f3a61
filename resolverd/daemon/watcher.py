"""Turns file events into calls of `Engine.path_changed`. The sweep finds whatever the events miss."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from resolverd import log
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.index import INDEX_FILE
from resolverd.reports.folder.read import is_open_path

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
# macOS shares about a thousand event streams among all programs.
_MAX_WATCHES = 400 if sys.platform == "darwin" else sys.maxsize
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
        self._observer = Observer()
        self._observer.start()

    def keep(self, repo: Path, folder: str | None, inode: int) -> bool:
        """Keeps the repo's watch on this folder, or removes it for None. Returns whether it was there already."""
        known = self._watches.get(repo)
        if known and (known.folder, known.inode) == (folder, inode) and not known.handler.is_dead:
            return True
        if known:
            with contextlib.suppress(KeyError, OSError):
                self._observer.unschedule(self._watches.pop(repo).observed)
        if folder and len(self._watches) < _MAX_WATCHES and time.monotonic() >= self._not_before.get(repo, 0):
            self._start(repo, folder, inode)
        return False

    def _start(self, repo: Path, folder: str, inode: int) -> None:
        real = os.path.realpath(folder)
        if not Path(real).is_relative_to(repo):
            return
        handler = _Handler(repo, real, self._on_change)
        try:
            # One recursive watch, because a move out of a watch holds up its events for half a second.
            observed = self._observer.schedule(handler, real, recursive=True, event_filter=_EVENTS)
        except (OSError, RuntimeError) as error:
            if not self._not_before and not isinstance(error, FileNotFoundError):
                log.warning("not-watching", folder=folder, cause=error, effect="found by the sweep, within 2 s")
            self._not_before[repo] = time.monotonic() + _RETRY_SECONDS
        else:
            self._watches[repo] = _Watch(folder, inode, handler, observed)
