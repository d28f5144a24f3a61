"""Holds a run inside its hook or its `after_land`, so that the user can act in the middle of it."""

import os
import select
from pathlib import Path

from soak.invariants import Invariant, require
from soak.processes import Run

_TIMEOUT = 90


def gate_script(place: str) -> str:
    """Returns the shell line that waits at that place, if a gate is shut there."""
    return f'if [ -p "$HOME/{place}" ]; then {{ echo > "$HOME/arrived"; read -r _ || true; }} < "$HOME/{place}"; fi'


class Gate:
    """A named pipe, which the first command to come reads until `open` closes its other end."""

    def __init__(self, home: Path, place: str) -> None:
        self.place, self._pipes = place, (home / place, home / "arrived")
        for pipe in self._pipes:
            os.mkfifo(pipe)
        self._held, self._arrivals = (os.open(pipe, os.O_RDWR) for pipe in self._pipes)

    def stops(self, run: Run) -> bool:
        """Waits until the run is at the gate, or has ended. No later command stops here."""
        with open(os.pidfd_open(run.pid)) as ended:
            ready = select.select([ended.fileno(), self._arrivals], [], [], _TIMEOUT)[0]
            require(ready, Invariant.STUCK, f"resolverd still runs after {_TIMEOUT} s; see {run.log}")
            for pipe in self._pipes:
                pipe.unlink()
            return ended.fileno() not in ready

    def open(self) -> None:
        os.close(self._held)
        os.close(self._arrivals)
