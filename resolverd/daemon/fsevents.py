"""What watching takes on macOS, where each watch is an FSEvents stream. It cannot be imported elsewhere."""

import contextlib
import resource
from collections.abc import Iterable
from typing import Any

from watchdog.events import EventsLostEvent
from watchdog.observers.api import BaseObserver
from watchdog.observers.fsevents import FSEventsEmitter

# All programs share about a thousand streams.
_MOST_STREAMS = 400
_WANTED_DESCRIPTORS = 8192
# A stream holds its folder and every one above it open. FSEvents also allows itself a stream for about ten descriptors,
# and past that it closes descriptors that are not its own.
_LEAST_PER_STREAM = 12


class _Emitter(FSEventsEmitter):
    def queue_events(self, timeout: Any, events: list[Any]) -> None:  # type: ignore[override]
        # Watchdog passes over this flag, which is set whenever events were dropped.
        if any(event.must_scan_subdirs for event in events):
            self.queue_event(EventsLostEvent(self.watch.path))
        super().queue_events(timeout, events)


def new_observer() -> BaseObserver:
    """Also raises the limit on descriptors, which is 256 in a terminal."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):
        if soft == _at_most_wanted(soft):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_at_most_wanted(hard), hard))
    return BaseObserver(_Emitter)


def has_room_for(folder: str, watched: Iterable[str]) -> bool:
    """Whether one more can be watched, with a quarter of the descriptors left for the work itself."""
    limit = _at_most_wanted(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    costs = [max(_LEAST_PER_STREAM, each.count("/") + 1) for each in (folder, *watched)]
    return len(costs) <= _MOST_STREAMS and sum(costs) <= limit * 3 // 4


def _at_most_wanted(limit: int) -> int:
    return _WANTED_DESCRIPTORS if limit == resource.RLIM_INFINITY else min(limit, _WANTED_DESCRIPTORS)
