"""One connection to each server, shared by the jobs that home follows, with what is known of its workers."""

import asyncio
import time
from dataclasses import dataclass, field

from temporalio.client import Client

from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError
from resolverd.fixes.workers.server import DeniedError, api_key, connect, has_worker

# How long an answer to a ping is believed.
_FRESH_SECONDS = 3
# Silences further apart than this are not one.
_GAP_SECONDS = 60


@dataclass
class _Queue:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    answered_at: float = -_GAP_SECONDS
    silent_since: float | None = None
    why: str = ""


class Connection:
    def __init__(self, settings: TemporalSettings) -> None:
        self.settings, self._lock = settings, asyncio.Lock()
        self._client: Client | None = None
        self._key: str | None = None
        self._queues: dict[str, _Queue] = {}

    async def client(self) -> Client:
        async with self._lock:
            # A key may be replaced while a job is under way.
            if (key := api_key()) != self._key or self._client is None:
                self._client, self._key = await connect(self.settings), key
        return self._client

    async def silence(self, queue: str) -> tuple[float, str]:
        """Returns for how long no worker has answered on the queue, and why. 0 and no words if one does now.

        Raises DeniedError if the server refuses our key.
        """
        known, wanted_at = self._queues.setdefault(queue, _Queue()), time.monotonic()
        async with known.lock:
            # Those that waited for another's ping share its result.
            if known.answered_at < wanted_at - (0 if known.why else _FRESH_SECONDS):
                await self._ask(queue, known)
        return (0, "") if known.silent_since is None else (time.monotonic() - known.silent_since, known.why)

    async def _ask(self, queue: str, known: _Queue) -> None:
        began = time.monotonic()
        try:
            is_there = await has_worker(await self.client(), self.settings, queue)
            why = (
                "" if is_there else "no worker with a clone of this repo is listening; start `resolverd worker` on one"
            )
        except DeniedError:
            raise
        except ResolverdError as error:
            why = str(error)
        is_new = known.silent_since is None or began - known.answered_at > _GAP_SECONDS
        known.silent_since = None if not why else began if is_new else known.silent_since
        known.why, known.answered_at = why, time.monotonic()
