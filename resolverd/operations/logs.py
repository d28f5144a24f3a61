"""Reads the event log and a report's logs, and follows them as they grow."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from resolverd.config.state_dir import StateDir, rotated_files
from resolverd.operations.find import FoundReport, read_again
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import format_time

_POLL_SECONDS = 0.1


def event_lines(state: StateDir, count: int, *, follow: bool) -> Iterator[str]:
    tail = _Tail(state.log_file)
    lines = tail.lines()
    for file in rotated_files(state.log_file):
        if len(lines) < count:
            with contextlib.closing(_Tail(file)) as rotated:
                lines = rotated.lines() + lines
    with contextlib.closing(tail):
        yield from deque(lines, count)
        while follow:
            time.sleep(_POLL_SECONDS)
            yield from tail.lines()


def attempt_lines(found: FoundReport | HistoryEntry, ledger: Ledger, *, follow: bool) -> Iterator[str]:
    """Yields the log of each attempt under a heading. With `follow`, goes on until the report ends."""
    tails: dict[Path, _Tail] = {}
    with contextlib.ExitStack() as cleanup:
        while True:
            last_pass = not follow or isinstance(found, HistoryEntry) or _has_ended(found)
            for attempt in ledger.attempts.of(found.key):
                if attempt.log not in tails:
                    tails[attempt.log] = cleanup.enter_context(contextlib.closing(_Tail(attempt.log)))
                    yield f"=== {attempt.playbook}, {format_time(attempt.started_at)}"
                yield from tails[attempt.log].lines()
            if last_pass:
                return
            time.sleep(_POLL_SECONDS)


def _has_ended(found: FoundReport) -> bool:
    current = read_again(found.repo, found.filed.path, found.key)
    return current is None or current.filed.report.status.finished


class _Tail:
    """Gives each whole line of a file once, also across its rotation, and before it exists."""

    def __init__(self, file: Path) -> None:
        self._file, self._rest = file, b""
        self._descriptor: int | None = None

    def lines(self) -> list[str]:
        data = self._read()
        with contextlib.suppress(FileNotFoundError):
            if self._descriptor is None or not os.path.samestat(os.fstat(self._descriptor), self._file.stat()):
                data += self._read()
                self.close()
                self._descriptor = os.open(self._file, os.O_RDONLY)
                data += self._read()
        *whole, self._rest = (self._rest + data).split(b"\n")
        return [line.decode(errors="replace") for line in whole]

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _read(self) -> bytes:
        descriptor = self._descriptor
        return b"" if descriptor is None else b"".join(iter(lambda: os.read(descriptor, 1 << 20), b""))
