"""What a worker has made, kept on its own disk in case it or the server goes down before home has it."""

import contextlib
import time
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.fixes.workers.messages import Answer
from resolverd.reports.report import short_hash
from resolverd.state.records import RecordStore
from resolverd.util.times import DAY

_KEPT_DAYS = 7


class Answers:
    """By the workflow's id, which is hashed, since whoever submits a job chooses it."""

    def __init__(self, state: StateDir) -> None:
        self._store = RecordStore(state, "answer", Answer)

    def get(self, name: str) -> Answer | None:
        return self._store.get(short_hash(name))

    def put(self, name: str, answer: Answer) -> None:
        self._store.put(short_hash(name), answer)

    def patch_file(self, name: str) -> Path:
        return self._store.path(short_hash(name)).with_suffix(".patch")

    def prune(self) -> None:
        for file in map(self._store.path, self._store.names()):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _KEPT_DAYS * DAY:
                    file.with_suffix(".patch").unlink(missing_ok=True)
                    file.unlink()
