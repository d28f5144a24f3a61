"""Marks a command by a file that it holds open, since macOS hides the environment of its own programs, such as sh.

The file is empty and its name is the mark. Its mode lets nobody open it again, so only descendants hold it.
"""

import contextlib
import fcntl
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from resolverd.util.process.table import if_known

# Not TMPDIR, which a successor may have set otherwise.
FOLDER = Path("/tmp")
_NAME = re.compile(r"resolverd-run-([0-9]{1,20})")
# Above those that scripts take for their own use.
_LOWEST_DESCRIPTOR = 20
_CLOCK_SLACK_SECONDS = 5


@contextlib.contextmanager
def opened(mark: int) -> Iterator[list[int]]:
    """Yields the descriptors that the command is to inherit: none on Linux, which has a better mark."""
    with contextlib.ExitStack() as cleanup:
        descriptors: list[int] = []
        if sys.platform != "linux":
            with contextlib.suppress(OSError):  # The variable is then the only mark.
                made = os.open(FOLDER / f"resolverd-run-{mark}", os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0)
                cleanup.callback(os.close, made)
                descriptors.append(fcntl.fcntl(made, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR))
                cleanup.callback(os.close, descriptors[0])
        yield descriptors


class MarkFiles:
    """The files of the marks that match."""

    def __init__(self, matches: Callable[[int], bool]) -> None:
        self._made_at: dict[str, float] = {}
        if sys.platform != "linux":
            with contextlib.suppress(OSError):
                for name in os.listdir(FOLDER):
                    if (found := _NAME.fullmatch(name)) and matches(int(found[1])):
                        with contextlib.suppress(OSError):
                            self._made_at[name] = os.lstat(FOLDER / name).st_mtime

    def are_held_by(self, pid: int) -> bool:
        return bool(self._made_at and if_known(lambda: self._are_held_by(pid)))

    def remove(self) -> None:
        for name in self._made_at:
            with contextlib.suppress(OSError):
                os.unlink(FOLDER / name)

    def _are_held_by(self, pid: int) -> bool:
        import psutil

        process = psutil.Process(pid)
        # Listing a process's files looks at each of them, so those that are older than the command are left alone.
        is_younger = process.create_time() > min(self._made_at.values()) - _CLOCK_SLACK_SECONDS
        return is_younger and any(os.path.basename(file.path) in self._made_at for file in process.open_files())
