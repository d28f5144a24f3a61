"""Events on stderr: readable on a terminal, one JSON line each otherwise. An engine also keeps them in a file."""

import contextlib
import functools
import json
import os
import sys
import time
from collections.abc import Callable, Mapping

from resolverd.redact import redact
from resolverd.util.text import one_line
from resolverd.util.times import format_time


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
    line = json.dumps({"timestamp": format_time(time.time()), "level": level, "event": event, **safe})
    # A full disk or a closed pipe under the log must not stop a report halfway.
    if _Outlets.stderr:
        with contextlib.suppress(OSError):
            render = _for_people()
            sys.stderr.write(f"{render(level, event, safe) if render else line}\n")
            sys.stderr.flush()
    if _Outlets.file:
        with contextlib.suppress(OSError):
            _Outlets.file(line)


@functools.cache
def _for_people() -> Callable[[str, str, Mapping[str, object]], str] | None:
    if not os.isatty(2):
        return None
    # structlog takes a third as long to import as a run with nothing to do takes in all.
    from structlog.dev import ConsoleRenderer

    render = ConsoleRenderer(colors=not os.environ.get("NO_COLOR"), pad_event_to=10, sort_keys=False, pad_level=False)
    return lambda level, event, details: render(
        None, level, {**details, "timestamp": time.strftime("%H:%M:%S"), "level": level, "event": event}
    )
