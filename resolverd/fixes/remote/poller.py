"""The one thread that talks to remote services, so that no worker waits on them. It sleeps while there are none."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from resolverd import log
from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.errors import explain
from resolverd.state.records import FOLDER

# Another process of this state_dir may have written an errand, or ended a report.
_LONGEST_SLEEP = 2


class Poller:
    def __init__(
        self,
        state: Callable[[], StateDir],
        repos: Callable[[], Mapping[Path, Repo]],
        on_news: Callable[[Path, str], None],
        stop: threading.Event,
    ) -> None:
        self._state, self._repos, self._on_news, self._stop = state, repos, on_news, stop
        self._wanted, self._guard = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._complaint = ""
        # Whether `once` has something here to stay for.
        self.is_busy = False

    def wake(self) -> None:
        if self._thread is None and not os.path.isdir(f"{self._state().path}/{FOLDER}"):
            return
        with self._guard:
            self.is_busy = True
            self._wanted.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="lookout", daemon=True)
            self._thread.start()

    def close(self) -> None:
        """A request under way is not waited for: each is written down first, and whoever is next looks."""
        self._wanted.set()
        if self._thread:
            self._thread.join(1)

    def _work(self) -> None:
        from resolverd.fixes.remote.poll import Rounds
        from resolverd.util.process.run import StoppedError

        rounds = Rounds(self._on_news, self._stop)
        while not self._stop.is_set():
            self._wanted.clear()
            try:
                next_at, is_busy = rounds.make(self._state(), self._repos)
            except StoppedError:
                return
            except Exception as error:
                next_at, is_busy = time.time() + _LONGEST_SLEEP, False
                if (complaint := explain(error, "remote services")) != self._complaint:
                    self._complaint = complaint
                    log.error("problem", error=complaint)
            with self._guard:
                self.is_busy = is_busy or self._wanted.is_set()
            self._wanted.wait(min(max(next_at - time.time(), 0.005), _LONGEST_SLEEP))
