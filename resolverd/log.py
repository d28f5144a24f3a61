"""Events on stderr: readable on a terminal, one JSON line each otherwise. An engine also keeps them in a file."""

import contextlib
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from resolverd.redact import redact
from resolverd.text import one_line
from resolverd.times import format_time


class _Outlets:
    stderr = True
    file: Callable[[str], None] | None = None


def also_to(file: Callable[[str], None]) -> None:
    _Outlets.file = file


def keep_off_stderr() -> None:
    _Outlets.stderr = False


def info(event: str, **details: object) -> None:
    _emit("info", event, details)


def warning(event: str, **details: object) -> None:
    _emit("warning", event, details)


def error(event: str, **details: object) -> None:
    _emit("error", event, details)


def _emit(level: str, event: str, details: dict[str, object]) -> None:
    safe = {
        key: value if isinstance(value, int | float) else one_line(redact(str(value)), 2000)
        for key, value in details.items()
        if value is not None
    }
    # A full disk or a closed pipe under the log must not stop a report halfway.
    if _Outlets.stderr:
        with contextlib.suppress(OSError):
            getattr(_logger(), level)(event, **safe)
    if _Outlets.file:
        with contextlib.suppress(OSError):
            _Outlets.file(json.dumps({"timestamp": format_time(time.time()), "level": level, "event": event, **safe}))


class _Stderr:
    """Looks up sys.stderr for each line, since a progress display swaps it while it runs."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


@functools.cache
def _logger() -> Any:
    # structlog takes longer to import than a run with nothing to do takes in all.
    import structlog

    stream: Any = _Stderr()
    processors: list[Any] = [structlog.processors.add_log_level]
    if os.isatty(2):
        processors += [
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(
                colors=not os.environ.get("NO_COLOR"), pad_event_to=10, sort_keys=False, pad_level=False
            ),
        ]
    else:
        processors += [structlog.processors.TimeStamper(fmt="iso"), structlog.processors.JSONRenderer()]
    return structlog.wrap_logger(structlog.WriteLogger(stream), processors=processors).bind()
