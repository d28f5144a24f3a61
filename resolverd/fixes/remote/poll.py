"""One poll: makes the HTTP requests of every cloud run and pull request that is due.

The modules that make them are imported only when there is one, because httpx is slow to load.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from resolverd import log
from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls
from resolverd.state.records import FOLDER
from resolverd.util import locks

_DISMISS_TIMEOUT = 20


def poll_due(
    state: StateDir,
    repos: Callable[[], Mapping[Path, Repo]],
    polled_pulls: set[str],
    on_change: Callable[[Path, str], None],
    problems: list[str],
    stop: threading.Event,
) -> tuple[float, bool]:
    """Returns when the next poll is due, and whether `once` should wait for it.

    A pull request that is not yet in `polled_pulls` is polled whether or not it is due.
    """
    has_cloud_runs, pulls = bool(CloudRuns(state).requests.names()), Pulls(state).store
    if not has_cloud_runs and not pulls.names():
        return math.inf, False
    with _poll_lock(state) as is_locked:
        if not is_locked:
            return time.time() + 0.05, True
        next_at, is_busy, watched = math.inf, False, repos()
        if has_cloud_runs:
            from resolverd.fixes.remote.cloud_watch import poll_cloud_runs

            next_at, awaited = poll_cloud_runs(state, on_change, problems, stop)
            is_busy = any(Path(each.repo) in watched for each in awaited)
        for name, pull in pulls.read_all(problems):
            repo = watched.get(Path(pull.repo))
            if not repo or not repo.trusted or pull.is_over or stop.is_set():
                continue
            from resolverd.fixes.remote.pull_watch import PullWatch

            watch, now = PullWatch(state, name, pull, repo, stop), time.time()
            if name not in polled_pulls or watch.due(now) <= now:
                polled_pulls.add(name)
                watch.poll()
                on_change(repo.path, pull.path)
            next_at, is_busy = min(next_at, watch.due(time.time())), is_busy or watch.is_briefly_held(time.time())
        return next_at, is_busy


def dismiss_agents_of(state: StateDir, key: str) -> bool:
    """Cancels a finished report's cloud agents, for a command that has no poller. Returns False if one is left."""
    requests, give_up, awaited = CloudRuns(state).requests, time.monotonic() + _DISMISS_TIMEOUT, None
    problems: list[str] = []
    while is_left := any(each.key == key for _, each in requests.read_all(problems)):
        if awaited == [] or time.monotonic() > give_up:
            break
        from resolverd.fixes.remote.cloud_watch import poll_cloud_runs

        with _poll_lock(state) as is_locked:
            if is_locked:
                _, awaited = poll_cloud_runs(state, lambda repo, path: None, problems, threading.Event(), only=key)
        time.sleep(0.05)
    for problem in dict.fromkeys(problems):
        log.error("problem", error=problem)
    return not is_left


@contextlib.contextmanager
def _poll_lock(state: StateDir) -> Iterator[bool]:
    """Yields whether we have the lock. One process polls at a time, so that all can share one rate limit."""
    descriptor = os.open(state.folder(FOLDER) / "lookout.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield locks.acquire(descriptor)
    finally:
        os.close(descriptor)
