"""The log of events. Stderr gets readable lines on a terminal and JSON lines otherwise; the event log gets JSON.

structlog is imported at the first event, because it would add a third to the time of a run with nothing to do.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from resolverd.redact import redact
from resolverd.util.text import one_line
from resolverd.util.times import TIME_FORMAT

if TYPE_CHECKING:
    from structlog.typing import EventDict, Processor

_FIRST_KEYS = ("timestamp", "level", "event", "repo", "key", "error_id")


class _Outputs:
    stderr = True
    was_used = False
    append_to_file: Callable[[str], None] | None = None


def also_write_to(append_to_file: Callable[[str], None]) -> None:
    _Outputs.append_to_file = append_to_file


def keep_off_stderr() -> None:
    _Outputs.stderr = False


def has_logged() -> bool:
    return _Outputs.was_used


def bound(**fields: object) -> contextlib.AbstractContextManager[None]:
    """Adds the fields to every event that this thread logs inside the `with` block."""
    block: contextlib.AbstractContextManager[None] = _structlog().contextvars.bound_contextvars(**fields)
    return block


def _log(level: str, event: str, **fields: object) -> None:
    _Outputs.was_used = True
    # A full disk or a closed pipe under the log must not stop a report halfway.
    with contextlib.suppress(OSError):
        structlog = _structlog()
        logger = structlog.BoundLogger(structlog.WriteLogger(sys.stderr), _processors(), {})
        getattr(logger, level)(event, **fields)


info = functools.partial(_log, "info")
warning = functools.partial(_log, "warning")
error = functools.partial(_log, "error")


@functools.cache
def _structlog() -> Any:
    # Where they are installed it would import these, for features that we never use. They take 8 MiB.
    hidden = [name for name in ("rich", "greenlet") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import structlog
    finally:
        for name in hidden:
            sys.modules.pop(name, None)
    return structlog


@functools.cache
def _processors() -> "list[Processor]":
    structlog = _structlog()
    as_json = structlog.processors.JSONRenderer()

    def write_to_file(logger: object, level: str, event: "EventDict") -> "EventDict":
        if _Outputs.append_to_file:
            with contextlib.suppress(OSError):
                _Outputs.append_to_file(str(as_json(logger, level, event)))
        if not _Outputs.stderr:
            raise structlog.DropEvent
        return event

    chain: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _redact_values,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(TIME_FORMAT, utc=True),
        _order_keys,
        write_to_file,
    ]
    if not os.isatty(2):
        return [*chain, as_json]
    colors = not os.environ.get("NO_COLOR")
    as_text = structlog.dev.ConsoleRenderer(colors=colors, pad_event_to=10, sort_keys=False, pad_level=False)
    return [*chain, structlog.processors.TimeStamper("%H:%M:%S", utc=False), as_text]


def _redact_values(_logger: object, _level: str, event: "EventDict") -> "EventDict":
    """Drops the fields that are None, and makes every other value a number or one redacted line."""
    return {
        key: value if isinstance(value, int | float) else one_line(redact(str(value)), 2000)
        for key, value in event.items()
        if value is not None
    }


def _order_keys(_logger: object, _level: str, event: "EventDict") -> "EventDict":
    return {**{key: event[key] for key in _FIRST_KEYS if key in event}, **event}
