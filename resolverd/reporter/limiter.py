"""Keeps automatic reports few: a cap, and one delivery for identical ones."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from resolverd.reporter.draft import Receipt

_MINUTE = 60


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_reports: int = 5
    server_mode: bool = False
    dedupe_seconds: float = 60
    dedupe_entries: int = 100


class Delivery:
    """One report on its way, on a thread of its own so that nothing can hold the host for longer than it allows."""

    def __init__(self, at: float) -> None:
        self.at = at
        self.receipt: Receipt | None = None
        self.is_withheld = False
        self.done = threading.Event()

    def start(self, send: Callable[["Delivery"], None]) -> None:
        def run() -> None:
            try:
                send(self)
            finally:
                self.done.set()

        threading.Thread(target=run, name="resolverd-report", daemon=True).start()

    def result(self, timeout: float) -> Receipt | None:
        self.done.wait(timeout)
        return self.receipt


class Limiter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[Hashable, Delivery] = OrderedDict()
        self.counted: deque[Delivery] = deque()

    def admit(self, key: Hashable, limits: Limits, now: float) -> tuple[Delivery | None, bool]:
        """The delivery that speaks for this report, if any may, and whether it is new and must be started."""
        with self._lock:
            earlier = self._recent.get(key)
            has_failed = earlier and earlier.done.is_set() and earlier.receipt is None
            if earlier and not has_failed and now - earlier.at < limits.dedupe_seconds:
                return earlier, False
            self.counted = deque(
                each
                for each in self.counted
                if not each.is_withheld and not (limits.server_mode and now - each.at >= _MINUTE)
            )
            if len(self.counted) >= limits.max_reports:
                return None, False
            self.counted.append(delivery := Delivery(now))
            self._recent.pop(key, None)
            self._recent[key] = delivery
            while len(self._recent) > limits.dedupe_entries:
                self._recent.popitem(last=False)
            return delivery, True
