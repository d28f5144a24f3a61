"""Finds and ends everything that a command started, however it detached itself.

A command carries a mark that its descendants inherit: in a variable and, on Linux, in a resource limit that does
nothing else (the real-time CPU limit, set to millennia). The limit survives `env -i` and servers that overwrite
their environment. Elsewhere it is an open file (see mark_files.py). So no process id is ever stored, and none can be
stale or forged.
"""

import contextlib
import itertools
import os
import resource
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from resolverd.util.process.mark_files import MarkFiles
from resolverd.util.process.table import if_known

VARIABLE = "RESOLVERD_RUN"
GRACE_SECONDS = 1.5
_MOST_SECONDS = GRACE_SECONDS + 1
_SERIAL_BITS = 20
_serials = itertools.count()


def new_owner() -> int:
    """Returns a new id for all the commands of one claim."""
    return 1 << 41 | secrets.randbits(41)


def new_mark(owner: int) -> int:
    return owner << _SERIAL_BITS | next(_serials) % (1 << _SERIAL_BITS)


def apply_mark(pid: int, mark: int) -> None:
    if sys.platform == "linux":
        # Where a hard limit forbids it, the variable is the only mark.
        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(pid, resource.RLIMIT_RTTIME, (mark, resource.RLIM_INFINITY))


@dataclass(frozen=True)
class ProcessTree:
    leader: int
    mark: int
    started: float
    # The leader is left to exit by itself, for the grace period.
    spares_leader: bool = False

    def end(self) -> None:
        spared = {self.leader} if self.spares_leader else set()
        _end(self._candidates, lambda mark: mark == self.mark, self.leader, spared)

    def _candidates(self) -> Iterable[int]:
        """Returns the process ids that may be in the tree.

        Ids are handed out in rising order, so a short command needs no walk over the process table. The walk would add
        about 5% to a report's time, and more on a busy machine.
        """
        if sys.platform == "linux" and time.monotonic() - self.started < 1:
            with contextlib.suppress(OSError, ValueError), open("/proc/loadavg", "rb", buffering=0) as load:
                newest = int(load.read(200).split()[-1])
                if 0 <= newest - self.leader < 500:
                    return range(self.leader, newest + 1)
        return _all_pids()


def end_all_of(owner: int) -> None:
    """Ends the commands that a dead resolverd left running."""
    _end(_all_pids, lambda mark: mark >> _SERIAL_BITS == owner, None, set())


def _end(
    pids: Callable[[], Iterable[int]], matches: Callable[[int], bool], session: int | None, spared: set[int]
) -> None:
    """Sends SIGTERM, and SIGKILL after the grace period. It searches again each time, because a process can fork."""
    terminated, files = set(spared), MarkFiles(matches)

    def is_marked(pid: int) -> bool:
        return matches(_mark_of(pid)) or files.are_held_by(pid)

    # A search can be slow on a busy machine, and neither signal may be skipped for that.
    members = _members(pids(), is_marked, session)
    started, has_killed = time.monotonic(), False
    while members and ((waited := time.monotonic() - started) < _MOST_SECONDS or not has_killed):
        # Parents first: a shell that waits for a child would otherwise exit before its own trap could run.
        for pid in sorted(members, key=_depth):
            with contextlib.suppress(OSError):
                if waited > GRACE_SECONDS:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in terminated:
                    os.kill(pid, signal.SIGTERM)
        terminated |= members
        has_killed = waited > GRACE_SECONDS
        time.sleep(min(0.002 + waited / 4, 0.1))
        members = _members(pids(), is_marked, session)
    files.remove()


def _members(pids: Iterable[int], is_marked: Callable[[int], bool], session: int | None) -> set[int]:
    """Returns the marked processes and all in their sessions. Each command starts in a session of its own."""
    sessions: dict[int, int] = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            sessions[pid] = os.getsid(pid)
    marked_sessions = {session} | {sessions[pid] for pid in sessions if is_marked(pid)}
    marked_sessions.discard(os.getsid(0))
    return {pid for pid in sessions if sessions[pid] in marked_sessions and _is_alive(pid)}


def _mark_of(pid: int) -> int:
    if sys.platform == "linux":
        try:
            soft, hard = resource.prlimit(pid, resource.RLIMIT_RTTIME)
        except OSError:
            return 0
        if hard == resource.RLIM_INFINITY:
            return max(soft, 0)
    import psutil

    try:
        return int(if_known(lambda: psutil.Process(pid).environ().get(VARIABLE)) or 0)
    except ValueError:
        return 0


def _is_alive(pid: int) -> bool:
    import psutil

    return if_known(lambda: psutil.Process(pid).status()) not in (None, psutil.STATUS_ZOMBIE)


def _depth(pid: int) -> int:
    import psutil

    return len(if_known(lambda: psutil.Process(pid).parents()) or ())


def _all_pids() -> list[int]:
    import psutil

    return psutil.pids()
