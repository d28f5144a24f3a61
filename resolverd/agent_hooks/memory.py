"""What the hook remembers from one call to the next, in small files. Losing them costs a repeat at most.

They are in the user's cache, since finding `state_dir` would take longer than the whole hook may.
"""

import contextlib
import os
import re
import time
import zlib
from collections.abc import Iterator

_KEPT_SECONDS = 30 * 24 * 3600


def _root() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(cache if os.path.isabs(cache) else os.path.expanduser("~/.cache"), "resolverd/agent-hooks")


class Memory:
    """Texts by name, about one subject: a conversation, or a checkout. A cache that cannot be written holds none."""

    def __init__(self, *subject: str) -> None:
        self._subject = subject

    def get(self, name: str) -> str | None:
        with contextlib.suppress(OSError, ValueError), open(self._file(name), encoding="utf-8") as stream:
            return stream.read()
        return None

    def take(self, name: str) -> str | None:
        """Returns the text and forgets it. Of hooks that run side by side, one gets it."""
        with contextlib.suppress(OSError):
            if (text := self.get(name)) is not None:
                os.unlink(self._file(name))
                return text
        return None

    def put(self, name: str, text: str) -> None:
        from pathlib import Path

        from resolverd.util.files import write_atomically

        with contextlib.suppress(OSError):
            os.makedirs(_root(), mode=0o700, exist_ok=True)
            write_atomically(Path(self._file(name)), text.encode("utf-8", "replace"))

    def is_first(self, name: str) -> bool:
        """Whether nobody has asked before. It is never true twice, even for hooks that run side by side."""
        with contextlib.suppress(OSError):
            os.makedirs(_root(), mode=0o700, exist_ok=True)
            open(self._file(name), "x").close()
            return True
        return False

    @contextlib.contextmanager
    def alone(self, name: str) -> Iterator[bool]:
        """Yields whether no other hook is in a block of this name."""
        from resolverd.util import locks

        with contextlib.ExitStack() as held:
            is_alone = True
            with contextlib.suppress(OSError):
                os.makedirs(_root(), mode=0o700, exist_ok=True)
                is_alone = locks.acquire(held.enter_context(open(self._file(name), "w")).fileno(), timeout=0)
            yield is_alone

    def _file(self, name: str) -> str:
        # hashlib is slow to import.
        subject, item = (zlib.crc32(ascii(each).encode()) for each in (self._subject, name))
        return f"{_root()}/{subject:08x}-{item:08x}"


def forget_old() -> None:
    with contextlib.suppress(OSError), os.scandir(_root()) as entries:
        for entry in entries:
            if re.fullmatch(r"[0-9a-f]{8}-[0-9a-f]{8}", entry.name):
                with contextlib.suppress(OSError):
                    if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                        os.unlink(entry)
