"""Listens for jobs until it is told to stop."""

import asyncio
import contextlib
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from resolverd import log
from resolverd.config.repos import Setup
from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import UsageError
from resolverd.fixes.workers.server import DeniedError, ServerError, UnknownError, check_access, connect, server_error
from resolverd.fixes.workers.workflow import FixWorkflow, Payer, PingWorkflow, repo_queue
from resolverd.fixes.workspace.prune import prune_workspace
from resolverd.reports.report import short_hash
from resolverd.state.records import FOLDER
from resolverd.util import locks
from resolverd.worker.activities import BEAT_SECONDS, Activities
from resolverd.worker.answers import Answers
from resolverd.worker.clones import Clone, end_orphans, find_clones
from resolverd.worker.listeners import identity

_STEP_SECONDS = 0.1
_RETRY_SECONDS = 2
_PRUNE_SECONDS = 3600


def serve_jobs(setup: Setup, settings: TemporalSettings, name: str, stop: threading.Event) -> None:
    clones = find_clones(setup)
    if not any(each.kinds for found in clones.values() for each in found):
        raise UsageError(
            f"{setup.config.file}: no clone has a hook or an agent",
            "list this machine's clones in `repos`, and set `agent` or `fix_feature_bug`",
        )
    # Every refusal would be logged with a traceback.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    # The same after a restart, so that the server can ask for what was made before it.
    me = Payer(name, f"{settings.task_queue}/worker/{short_hash(socket.gethostname(), name, str(setup.state.path))}")
    with _only_worker(setup.state):
        end_orphans(setup.state)
        asyncio.run(_serve(setup, settings, me, clones, stop))


@contextlib.contextmanager
def _only_worker(state: StateDir) -> Iterator[None]:
    descriptor = os.open(state.folder(FOLDER) / "worker.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not locks.acquire(descriptor, 1):
            raise UsageError(
                f"{state.path}: another worker uses it", "raise `agent_workers`, or set another `state_dir`"
            )
        yield
    finally:
        os.close(descriptor)


async def _serve(
    setup: Setup, settings: TemporalSettings, me: Payer, clones: Mapping[str, Sequence[Clone]], stop: threading.Event
) -> None:
    if (client := await _await_server(settings, me.name, stop)) is None:
        return
    activities, beat = Activities(client, settings, me, setup.state, clones), timedelta(seconds=BEAT_SECONDS)
    workers = [
        Worker(
            client,
            task_queue=queue,
            activities=[function],
            max_concurrent_activities=setup.config.agent_workers,
            # A cancel comes back with a heartbeat.
            max_heartbeat_throttle_interval=beat,
            graceful_shutdown_timeout=beat,
        )
        for queue, function in ((settings.task_queue, activities.work), (me.queue, activities.collect))
    ]
    workers += [
        Worker(
            client,
            task_queue=repo_queue(settings.task_queue, first),
            identity=identity(me, {kind for each in found for kind in each.kinds}),
            workflows=[FixWorkflow, PingWorkflow],
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A cached workflow would wait for a worker that has died.
            max_cached_workflows=0,
        )
        for first, found in clones.items()
    ]
    tasks = [asyncio.create_task(each.run()) for each in workers]
    log.info("started", worker=me.name, repos=sum(map(len, clones.values())), server=settings.address)
    pruned_at = -float(_PRUNE_SECONDS)
    while not stop.is_set() and not any(each.done() for each in tasks):
        if time.monotonic() - pruned_at > _PRUNE_SECONDS:
            pruned_at = time.monotonic()
            await asyncio.to_thread(_prune, setup)
        await asyncio.sleep(_STEP_SECONDS)
    failure = next((each.exception() for each in tasks if each.done()), None)
    await activities.stop()
    await asyncio.wait([asyncio.create_task(each.shutdown()) for each in workers], timeout=5)
    # Left to asyncio, each that fails for the same cause would be printed with a traceback.
    for each in tasks:
        each.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    if failure:
        raise server_error(settings, failure.__cause__ or failure)
    log.info("stopped")


async def _await_server(settings: TemporalSettings, name: str, stop: threading.Event) -> Client | None:
    told = ""
    while not stop.is_set():
        try:
            client = await connect(settings, name)
            await check_access(client, settings)
            return client
        except (DeniedError, UnknownError):
            raise
        except ServerError as error:
            if str(error) != told:
                log.warning("no-server", cause=(told := str(error)), effect="tried again until it answers")
        await asyncio.to_thread(stop.wait, _RETRY_SECONDS)
    return None


def _prune(setup: Setup) -> None:
    with contextlib.suppress(OSError):
        Answers(setup.state).prune()
        for home in setup.state.own_workspace_homes():
            prune_workspace(home, setup.config.retention_days)
