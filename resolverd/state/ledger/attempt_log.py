"""An attempt's log: written as the output comes, scrubbed first, and capped."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from resolverd.redact import MARK, redact
from resolverd.redact.stream import LineRedactor, needs_more
from resolverd.util.text import printable

HEAD_BYTES = 512 << 10
TAIL_BYTES = 64 << 10
# Read before the tail but not logged, since a secret at its start has its name there.
_LEAD_BYTES = 1 << 10
_KEY_LINE = re.compile(r"^[A-Za-z0-9+/=]{60,76}$", re.MULTILINE)


class AttemptLog:
    """Keeps the start and the end of each command's output, which is where the cause and the result are."""

    def __init__(self, path: Path, secrets: Iterable[str]) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        self.secrets = tuple(secrets)
        self._start_command()

    def _start_command(self) -> None:
        self._unwritten = bytearray()
        self._room, self._dropped = HEAD_BYTES, 0
        self._output: list[str] = []
        self._redactor = LineRedactor(self.secrets)

    def close(self) -> None:
        os.close(self._descriptor)

    def note(self, line: str) -> None:
        self._write(f"{self.scrub(line)}\n")

    def feed(self, chunk: bytes) -> None:
        self._unwritten += chunk
        if self._room > 0:
            # Whole lines only, and whole private keys, since half a secret matches no pattern.
            ready = self._unwritten[: self._unwritten.rfind(b"\n") + 1]
            if ready and not needs_more(ready.decode("utf-8", "replace")):
                self._room -= len(ready)
                self._emit(ready)
                del self._unwritten[: len(ready)]
        if len(self._unwritten) > HEAD_BYTES:
            self._room = 0
            self._dropped += len(self._unwritten) - TAIL_BYTES - _LEAD_BYTES
            del self._unwritten[: -TAIL_BYTES - _LEAD_BYTES]

    @property
    def is_truncated(self) -> bool:
        """Whether part of the running command's output has been left out."""
        return self._dropped > 0

    def end_command(self) -> str:
        """Logs the rest of the command's output, and returns all that was logged of it."""
        rest = bytes(self._unwritten)
        if self._dropped:
            # The cut may have gone through a secret, or taken the first line of a private key.
            whole = re.sub(rb"\A(?:[^\n]*\n|\S*)", b"", rest[_LEAD_BYTES:])
            self._emit(f"[{self._dropped + len(rest) - len(whole):,} bytes left out]\n".encode())
            self._redactor.redact(rest[: len(rest) - len(whole)].decode("utf-8", "replace"))
            rest = _KEY_LINE.sub(MARK, printable(whole.decode("utf-8", "replace"))).encode()
        self._emit(rest + b"\n" if rest and not rest.endswith(b"\n") else rest)
        output = "".join(self._output)
        self._start_command()
        return output

    def scrub(self, text: str) -> str:
        return redact(printable(text), self.secrets)

    def _emit(self, data: bytes | bytearray) -> None:
        if data:
            self._output.append(self._redactor.redact(data.decode("utf-8", "replace")))
            self._write(self._output[-1])

    def _write(self, text: str) -> None:
        # A log that cannot grow is no reason to abandon a command halfway.
        with contextlib.suppress(OSError):
            os.write(self._descriptor, text.encode())
