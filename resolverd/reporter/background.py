"""Reporting from inside somebody's program, which must never be the worse for it."""

import contextlib
import dataclasses
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from resolverd.reporter.models import Draft, Receipt
from resolverd.reporter.switch import is_turned_off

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


@dataclass(frozen=True, kw_only=True)
class Options(Limits):
    enabled: bool = True
    target: str | None = None
    cwd: str | os.PathLike[str] | None = None
    timeout: float = 10
    endpoint: str | None = None
    token: str | None = None


class _Process:
    options = Options()
    limiter = Limiter()
    guards_forks = False
    under_way: ClassVar[set[Delivery]] = set()


def configure(**changes: object) -> None:
    _Process.options = dataclasses.replace(_Process.options, **changes)  # type: ignore[arg-type]


def options() -> Options:
    return _Process.options


def is_on() -> bool:
    return _Process.options.enabled and not is_turned_off()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with contextlib.suppress(Exception):
            import logging

            logging.getLogger("resolverd").debug("nothing was reported: %s", error, exc_info=True)


def endpoint_url(given: str | None = None) -> str | None:
    return given or _Process.options.endpoint or os.environ.get("RESOLVERD_ENDPOINT", "").strip() or None


def send(draft: Draft, cwd: str | os.PathLike[str] | None = None) -> Delivery | None:
    """Starts the delivery, or finds the one that an identical report began."""
    chosen = _Process.options
    if not is_on():
        return None
    _guard_forks()
    draft = dataclasses.replace(draft, target=draft.target or chosen.target, endpoint=endpoint_url(draft.endpoint))
    folder = os.path.abspath(cwd or chosen.cwd or ".")
    if draft.is_automatic:
        key = hash((draft.message, draft.command, draft.target, folder))
        delivery, is_new = _Process.limiter.admit(key, chosen, time.monotonic())
    else:
        delivery, is_new = Delivery(time.monotonic()), True
    if delivery and is_new:
        _Process.under_way.difference_update([each for each in _Process.under_way.copy() if each.done.is_set()])
        _Process.under_way.add(delivery)
        delivery.start(lambda started: _deliver(started, draft, folder))
    return delivery


def send_in_background(draft: Draft) -> None:
    """The exit waits for a thread that is no daemon, even in a multiprocessing worker, which skips atexit."""
    if (delivery := send(draft)) and not delivery.done.is_set():
        left = delivery.at + _Process.options.timeout - time.monotonic()
        if left > 0:
            threading.Thread(target=delivery.done.wait, args=[left], name="resolverd-exit", daemon=False).start()


def send_and_wait(
    draft: Draft, cwd: str | os.PathLike[str] | None = None, timeout: float | None = None
) -> Receipt | None:
    delivery = send(draft, cwd)
    return delivery.result(_Process.options.timeout if timeout is None else timeout) if delivery else None


def draft_of(error: BaseException) -> Draft:
    import traceback

    said = "".join(traceback.format_exception_only(error)).strip().splitlines()
    # A SyntaxError begins with its place in the source.
    message = "\n".join(said[next((at for at, line in enumerate(said) if not line.startswith(" ")), 0) :])
    return Draft(message=message, trace="".join(traceback.format_exception(error)))


def _deliver(delivery: Delivery, draft: Draft, folder: str) -> None:
    with quietly():
        from pathlib import Path

        from resolverd.reporter.filing import WithheldError, file_draft

        try:
            if draft.endpoint:
                from resolverd.reporter.endpoint import Endpoint

                chosen = _Process.options
                delivery.receipt = Endpoint(draft.endpoint, chosen.token, chosen.timeout).file(draft, Path(folder))
                return
            at = file_draft(draft, Path(folder)).at
        except WithheldError:
            delivery.is_withheld = True
            raise
        # If the look-up outlasts the timeout, the caller still learns that the report is filed.
        delivery.receipt = at.receipt()
        from resolverd.reporter.feedback import outlook_for

        delivery.receipt = at.receipt(outlook_for(at).known_answer)


def _before_fork() -> None:
    """A child would keep for ever what a delivery holds just then: a module half imported, or the queue's lock."""
    with quietly():
        for delivery in _Process.under_way.copy():
            delivery.done.wait(max(delivery.at + _Process.options.timeout - time.monotonic(), 0))


def _in_child() -> None:
    """It has none of its parent's threads."""
    _Process.limiter = Limiter()
    _Process.under_way.clear()


def _guard_forks() -> None:
    """The last hook registered runs first. Ours must, since those of filelock and logging would stall a delivery."""
    if not _Process.guards_forks:
        # Set first, so that a child forked by another thread never waits for this import to end.
        _Process.guards_forks = True
        import filelock  # noqa: F401

        os.register_at_fork(before=_before_fork)


os.register_at_fork(after_in_child=_in_child)
