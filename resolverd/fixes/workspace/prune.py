"""Removes the workspaces, and the snapshots, that have not been used for a while."""

import contextlib
import os
import time
from pathlib import Path

from resolverd.fixes.workspace.mirror import remove
from resolverd.util import locks
from resolverd.util.times import DAY

# They are only a cache, and a large one, so they go after this long even where reports are kept for ever.
MAX_DAYS = 7


def prune_workspace(home: Path, retention_days: float) -> None:
    now = time.time()
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as held:
        for lock in home.glob("*.lock"):
            descriptor = os.open(lock, os.O_RDWR)
            held.callback(os.close, descriptor)
            if not locks.acquire(descriptor):
                return
        if now - home.stat().st_mtime > min(retention_days or MAX_DAYS, MAX_DAYS) * DAY:
            # objects/info goes last: if we are killed meanwhile, it still shows that the rest is ours.
            for part in (*(each for each in home.iterdir() if each.name.isdigit()), *home.glob("objects/??"), home):
                remove(part)
        # Git renews an object's time whenever a snapshot needs it again.
        for stored in home.glob("objects/??/*"):
            if now - stored.stat().st_mtime > MAX_DAYS * DAY:
                stored.unlink()
