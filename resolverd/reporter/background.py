"""Files the reports of `resolverd.client` on background threads, so that the host program is never held up or broken.

Importing the client imports this module, so all that does the filing is imported only on those threads.
"""

import contextlib
import dataclasses
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from resolverd.reporter.models import Draft, Receipt

_MINUTE = 60
_NO = ("off", "0", "false", "no")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What `client.configure` sets."""

    enabled: bool = True
    target: str | None = None
    cwd: str | os.PathLike[str] | None = None
    timeout: float = 10
    endpoint: str | None = None
    token: str | None = None
    max_reports: int = 5
    server_mode: bool = False
    dedupe_seconds: float = 60
    dedupe_entries: int = 100


@dataclass(eq=False)
class Delivery:
    """One report that a thread is filing, or has filed."""

    started_at: float
    receipt: Receipt | None = None
    is_withheld: bool = False
    done: threading.Event = field(default_factory=threading.Event)

    def seconds_left(self) -> float:
        return max(self.started_at + options.timeout - time.monotonic(), 0)


class Limiter:
    """Keeps automatic reports few: it caps their number, and identical ones share one delivery."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[Hashable, Delivery] = OrderedDict()
        self._counted: list[Delivery] = []

    def admit(self, key: Hashable, limits: Options, now: float) -> tuple[Delivery | None, bool]:
        """The report's delivery, or None if it is over the cap, and whether that is new and must be started."""
        with self._lock:
            earlier = self._recent.get(key)
            has_failed = earlier and earlier.done.is_set() and earlier.receipt is None
            if earlier and not has_failed and now - earlier.started_at < limits.dedupe_seconds:
                return earlier, False
            self._counted = [
                each
                for each in self._counted
                if not each.is_withheld and not (limits.server_mode and now - each.started_at >= _MINUTE)
            ]
            if len(self._counted) >= limits.max_reports:
                return None, False
            self._counted.append(delivery := Delivery(now))
            self._recent.pop(key, None)
            self._recent[key] = delivery
            while len(self._recent) > limits.dedupe_entries:
                self._recent.popitem(last=False)
            return delivery, True


options = Options()
_limiter = Limiter()
_under_way: set[Delivery] = set()
_has_fork_hook = False


def is_on() -> bool:
    """Whether reporting is on. The environment can turn it off whatever the program's code says."""
    reporting = os.environ.get("RESOLVERD_REPORTING", "").strip().lower()
    do_not_track = os.environ.get("DO_NOT_TRACK", "").strip().lower()
    return options.enabled and reporting not in _NO and do_not_track in ("", *_NO)


@contextlib.contextmanager
def never_raising() -> Iterator[None]:
    """Swallow any error, and log it at DEBUG level."""
    try:
        yield
    except Exception as error:
        with contextlib.suppress(Exception):
            import logging

            logging.getLogger("resolverd").debug("nothing was reported: %s", error, exc_info=True)


def endpoint_url(given: str | None = None) -> str | None:
    return given or options.endpoint or os.environ.get("RESOLVERD_ENDPOINT", "").strip() or None


def draft_of(error: BaseException) -> Draft:
    import traceback

    lines = "".join(traceback.format_exception_only(error)).strip().splitlines()
    # A SyntaxError begins with its place in the source.
    first = next((number for number, line in enumerate(lines) if not line.startswith(" ")), 0)
    return Draft(message="\n".join(lines[first:]), trace="".join(traceback.format_exception(error)))


def send(draft: Draft, cwd: str | os.PathLike[str] | None = None, timeout: float | None = None) -> Receipt | None:
    """File a draft, and return its receipt if that takes no longer than the timeout."""
    if delivery := _start(draft, cwd):
        delivery.done.wait(options.timeout if timeout is None else timeout)
    return delivery.receipt if delivery else None


def send_without_waiting(draft: Draft) -> None:
    if (delivery := _start(draft)) and not delivery.done.is_set() and (left := delivery.seconds_left()):
        # The exit waits for a thread that is no daemon, even in a multiprocessing worker, which skips atexit.
        threading.Thread(target=delivery.done.wait, args=[left], name="resolverd-exit", daemon=False).start()


def _start(draft: Draft, cwd: str | os.PathLike[str] | None = None) -> Delivery | None:
    """Start the draft's delivery, or find the one that an identical report began."""
    if not is_on():
        return None
    _add_fork_hook()
    draft = dataclasses.replace(draft, target=draft.target or options.target, endpoint=endpoint_url(draft.endpoint))
    folder = os.path.abspath(cwd or options.cwd or ".")
    if draft.is_automatic:
        key = hash((draft.message, draft.command, draft.target, folder))
        delivery, is_new = _limiter.admit(key, options, time.monotonic())
    else:
        delivery, is_new = Delivery(time.monotonic()), True
    if delivery and is_new:
        _under_way.difference_update([each for each in _under_way.copy() if each.done.is_set()])
        _under_way.add(delivery)
        threading.Thread(target=_deliver, args=[delivery, draft, folder], name="resolverd-report", daemon=True).start()
    return delivery


def _deliver(delivery: Delivery, draft: Draft, folder: str) -> None:
    try:
        with never_raising():
            _file(delivery, draft, folder)
    finally:
        delivery.done.set()


def _file(delivery: Delivery, draft: Draft, folder: str) -> None:
    from pathlib import Path

    from resolverd.reporter.filing import WithheldError, file_draft

    try:
        if draft.endpoint:
            from resolverd.reporter.endpoint import Endpoint

            delivery.receipt = Endpoint(draft.endpoint, options.token, options.timeout).file(draft, Path(folder))
            return
        location = file_draft(draft, Path(folder)).location
    except WithheldError:
        delivery.is_withheld = True
        raise
    # If the look-up outlasts the timeout, the caller still learns that the report is filed.
    delivery.receipt = location.receipt()
    from resolverd.reporter.feedback import feedback_for

    delivery.receipt = location.receipt(feedback_for(location).known_answer)


def _add_fork_hook() -> None:
    global _has_fork_hook
    if not _has_fork_hook:
        # Set first, so that a child forked by another thread never waits for this import to end.
        _has_fork_hook = True
        # The last hook registered runs first. Ours must, since those of filelock and logging would stall a delivery.
        import filelock  # noqa: F401

        os.register_at_fork(before=_wait_for_deliveries)


def _wait_for_deliveries() -> None:
    # A forked child would keep for ever what a delivery holds just then: a module half imported, or the queue's lock.
    with never_raising():
        for delivery in _under_way.copy():
            delivery.done.wait(delivery.seconds_left())


def _forget_deliveries() -> None:
    # A forked child has none of its parent's threads.
    global _limiter
    _limiter = Limiter()
    _under_way.clear()


os.register_at_fork(after_in_child=_forget_deliveries)
