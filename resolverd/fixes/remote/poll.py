"""One round of the lookout's: every cloud run and pull request that is due gets its requests."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls
from resolverd.state.records import FOLDER
from resolverd.util import locks

_CLEARING_PATIENCE = 20


class Rounds:
    def __init__(self, on_news: Callable[[Path, str], None], stop: threading.Event) -> None:
        self._on_news, self._stop = on_news, stop
        # Each PR is looked at once as we start, whenever it was last.
        self._visited: set[str] = set()

    def make(self, state: StateDir, repos: Callable[[], Mapping[Path, Repo]]) -> tuple[float, bool]:
        """When the next is due, and whether `once` has something to stay for."""
        has_errands, pulls = bool(CloudRuns(state).requests.names()), Pulls(state).shelf.names()
        if not has_errands and not pulls:
            return math.inf, False
        with _turn(state) as is_ours:
            if not is_ours:
                return time.time() + 0.05, True
            next_at, is_busy, ours = math.inf, False, repos()
            if has_errands:
                from resolverd.fixes.remote.cloud_watch import tend_errands

                outstanding = tend_errands(state, self._stop, self._on_news)
                next_at, is_busy = outstanding.next_at, any(Path(each.repo) in ours for each in outstanding.live)
            for due, is_worth_staying in (self._tend_pull(state, name, ours) for name in pulls):
                next_at, is_busy = min(next_at, due), is_busy or is_worth_staying
            return next_at, is_busy

    def _tend_pull(self, state: StateDir, name: str, repos: Mapping[Path, Repo]) -> tuple[float, bool]:
        pull = Pulls(state).shelf.get(name)
        repo = repos.get(Path(pull.repo)) if pull else None
        if not pull or not repo or not repo.trusted or pull.is_over or self._stop.is_set():
            return math.inf, False
        from resolverd.fixes.remote.pull_watch import PullWatch

        watch, now = PullWatch(state, name, pull, repo, self._stop), time.time()
        if name not in self._visited or watch.due(now) <= now:
            self._visited.add(name)
            watch.tend()
            self._on_news(repo.path, pull.path)
        return watch.due(time.time()), watch.is_briefly_held(time.time())


def dismiss_agents_of(state: StateDir, key: str) -> bool:
    """For a command that has just ended a report, with perhaps no daemon to see to its agent. False if one is left."""
    errands, give_up = CloudRuns(state), time.monotonic() + _CLEARING_PATIENCE
    while any(each.key == key for each in errands.all()):
        from resolverd.fixes.remote.cloud_watch import tend_errands

        with _turn(state) as is_ours:
            live = tend_errands(state, threading.Event(), lambda repo, path: None, only=key).live if is_ours else None
        if live == [] or time.monotonic() > give_up:
            return not any(each.key == key for each in errands.all())
        time.sleep(0.05)
    return True


@contextlib.contextmanager
def _turn(state: StateDir) -> Iterator[bool]:
    """One process at a time, which is what makes the request budget a shared one."""
    descriptor = os.open(state.folder(FOLDER) / "lookout.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield locks.acquire(descriptor)
    finally:
        os.close(descriptor)
