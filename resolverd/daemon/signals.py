"""Turns signals into requests to stop or reload.

It imports nothing slow, so that the handlers are in place before an early signal can be fatal.
"""

import signal
import threading
from collections.abc import Callable


class Signals:
    def __init__(self, *, reload_on_hangup: bool) -> None:
        self.stop = threading.Event()
        self.stopped_by: int | None = None
        self.reload_wanted = False
        self.wake: Callable[[], None] = lambda: None
        self._previous = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)}
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        if reload_on_hangup:
            signal.signal(signal.SIGHUP, self._reload)
        elif signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(signal.SIGHUP, self._stop)

    def __enter__(self) -> "Signals":
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _stop(self, number: int, _frame: object) -> None:
        # A second signal could otherwise interrupt the first one's `set`, and wait for its lock forever.
        if self.stopped_by is None:
            self.stopped_by = number
            self.stop.set()
            self.wake()

    def _reload(self, _number: int, _frame: object) -> None:
        self.reload_wanted = True
        self.wake()
