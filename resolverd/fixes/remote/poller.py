"""The one thread that talks to remote services, so that no worker waits on them. It starts only when needed."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import explain
from resolverd.state.records import FOLDER

# Another process of this state_dir may have written a cloud request, or ended a report.
_LONGEST_SLEEP = 2


class Poller:
    def __init__(
        self,
        state: Callable[[], StateDir],
        repos: Callable[[], Mapping[Path, Repo]],
        on_change: Callable[[Path, str], None],
        on_problem: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        """`on_change` gets the repo and path of a report to look at again. Both callbacks run on our thread."""
        self._state, self._repos, self._stop = state, repos, stop
        self._on_change, self._on_problem = on_change, on_problem
        self._woken, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        # Whether `once` should wait for the poller.
        self.is_busy = False

    def wake(self) -> None:
        if self._thread is None and not os.path.isdir(f"{self._state().path}/{FOLDER}"):
            return
        with self._lock:
            self.is_busy = True
            self._woken.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="poller", daemon=True)
            self._thread.start()

    def close(self) -> None:
        # A request under way is not waited for: each is recorded first, and the next process checks what became of it.
        self._woken.set()
        if self._thread:
            self._thread.join(1)

    def _work(self) -> None:
        from resolverd.fixes.remote.poll import poll_due
        from resolverd.util.process.run import StoppedError

        polled_pulls: set[str] = set()
        while not self._stop.is_set():
            self._woken.clear()
            problems: list[str] = []
            try:
                next_at, is_busy = poll_due(
                    self._state(), self._repos, polled_pulls, self._on_change, problems, self._stop
                )
            except StoppedError:
                return
            except Exception as error:
                next_at, is_busy = time.time() + _LONGEST_SLEEP, False
                problems.append(explain(error, "remote services"))
            for problem in problems:
                self._on_problem(problem)
            with self._lock:
                self.is_busy = is_busy or self._woken.is_set()
            self._woken.wait(min(max(next_at - time.time(), 0.005), _LONGEST_SLEEP))
