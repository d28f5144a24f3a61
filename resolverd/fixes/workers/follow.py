"""Sends one job, and follows it to its end. Each step is stored first, so that any later process can carry on."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Any

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowFailureError, WorkflowHandle, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import Priority, WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from resolverd.errors import ResolverdError
from resolverd.fixes.workers import workflow
from resolverd.fixes.workers.claims import may_start
from resolverd.fixes.workers.connections import Connection
from resolverd.fixes.workers.messages import Progress
from resolverd.fixes.workers.records import Ending, JobRequest, Jobs
from resolverd.fixes.workers.server import DeniedError, UnknownError, calling
from resolverd.util.text import one_line
from resolverd.util.times import DAY

_LOOK_SECONDS = 2
_RETRY_SECONDS = 0.5
# A worker that may have paid is given this many times `wait` to come back.
_RETURN_WAITS = 4
# With the server gone, a worker may still be making the fix, so none is made at home meanwhile.
_LONGEST_OUTAGE = DAY
# A reason of ours for ending a workflow, by which a later process knows it too.
_GIVEN_UP = "given up: "
_KEPT = "If a round had ended, its patch is under state_dir/remote there"


class Follower:
    def __init__(self, name: str, request: JobRequest, jobs: Jobs, connection: Connection) -> None:
        self._name, self._request, self._jobs, self._connection = name, request, jobs, connection
        self._settings, self._status = connection.settings, jobs.status(name)
        self._queue = workflow.repo_queue(self._settings.task_queue, request.first_commit)
        self._server_seen_at = self._worker_seen_at = time.monotonic()
        self._has_paid = False

    async def follow(self) -> None:
        self._save(is_cut_off=False)
        if not self._status.may_exist and (why := await self._await_worker()):
            self._end("not-taken", why)
            return
        self._save(may_exist=True)
        result = asyncio.create_task(self._await_result())
        try:
            while not self._status.ending:
                if (await asyncio.wait([result], timeout=_LOOK_SECONDS))[0]:
                    result.result()
                else:
                    await self._look()
        finally:
            result.cancel()

    async def dismiss(self) -> None:
        await self._terminate("its report no longer needs it")

    async def _terminate(self, reason: str) -> None:
        """Ends the workflow. A worker learns of that from its next heartbeat."""
        with contextlib.suppress(UnknownError):
            handle = await self._handle()
            async with calling(self._settings):
                await handle.terminate(reason=reason)

    async def _await_worker(self) -> str:
        """Returns why there is none, if so. Nothing has been sent then, so the fix can safely be made at home."""
        while True:
            try:
                seconds, why = await self._connection.silence(self._queue)
            except DeniedError as error:
                return str(error)
            if not why or seconds >= self._settings.wait:
                return why and f"for {self._settings.wait:g} s, {why}"
            await asyncio.sleep(_RETRY_SECONDS)

    async def _await_result(self) -> None:
        while not self._status.ending:
            try:
                if not self._status.exists:
                    await self._send()
                await self._read_result()
            except UnknownError:
                self._end("lost" if self._status.exists else "not-taken", "the Temporal server does not know the job")
            except ResolverdError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _read_result(self) -> None:
        handle = await self._handle()
        try:
            async with calling(self._settings, None):
                self._save(ending="answered", answer=(await handle.result()).decode(errors="replace"))
        except WorkflowFailureError as error:
            kind, why = getattr(error.cause, "type", None), one_line(str(getattr(error.cause, "message", "")), 1000)
            if why == workflow.WITHDRAWN:
                self._save(
                    ending="withdrawn", worker="", doing="taken back from the workers, until work may start again"
                )
            elif kind == workflow.NO_FIXER:
                self._end("no-fixer", why)
            # Asked only now that it has ended, since a worker may have come back at the last moment.
            elif kind == workflow.REFUSED or (why.startswith(_GIVEN_UP) and not await self._was_paid_for()):
                self._end("not-taken", why.removeprefix(_GIVEN_UP))
            elif kind == workflow.LOST or why.startswith(_GIVEN_UP):
                worker = why if kind else self._status.worker
                self._end("lost", f"the worker {worker} was stopped or cut off while its fixer ran. {_KEPT}")
            else:
                self._end("lost", f"its workflow was ended on the server ({why})")

    async def _send(self) -> None:
        client, request, settings = await self._connection.client(), self._request, self._settings
        ticket = workflow.Ticket(settings.task_queue, request.first_commit, request.kind, settings.wait * _RETURN_WAITS)
        # By default an id that has ended is run again.
        with contextlib.suppress(WorkflowAlreadyStartedError):
            async with calling(settings):
                await client.start_workflow(
                    workflow.FixWorkflow.run,
                    args=[ticket, request.job.encode()],
                    id=self._name,
                    task_queue=self._queue,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    priority=Priority(priority_key=request.priority),
                )
        self._save(exists=True)

    async def _look(self) -> None:
        """Notes the worker's progress, and gives up on a job that nobody is left to move."""
        try:
            progress = await self._progress()
            self._server_seen_at = time.monotonic()
            self._save(is_cut_off=False)
            if progress:
                self._save(worker=one_line(progress.worker, 100), doing=one_line(progress.doing, 200))
            if progress or not (why := (await self._connection.silence(self._queue))[1]):
                self._worker_seen_at = time.monotonic()
                self._save(doing=self._status.doing if progress else "waiting for a free worker")
                has_paid = self._has_paid or (progress and progress.is_paid_for)
                if not has_paid and not may_start(self._jobs.state, self._request):
                    await self._withdraw()
            else:
                self._save(doing="waiting for a worker to come back")
                await self._give_up_if_due(time.monotonic() - self._worker_seen_at, why)
        except ResolverdError as error:
            # Workers need a moment to find the server again.
            self._worker_seen_at = time.monotonic()
            silent = time.monotonic() - self._server_seen_at
            self._save(doing=f"waiting, since {error.problem}", is_cut_off=silent > self._settings.wait * _RETURN_WAITS)
            if silent > _LONGEST_OUTAGE:
                self._end("lost", f"for a day, {error}")

    async def _withdraw(self) -> None:
        handle = await self._handle()
        with contextlib.suppress(UnknownError, WorkflowUpdateRPCTimeoutOrCancelledError):
            async with calling(self._settings):
                self._has_paid = not await handle.execute_update(workflow.FixWorkflow.withdraw)
            if not self._has_paid:
                await self._terminate(workflow.WITHDRAWN)

    async def _give_up_if_due(self, silent: float, why: str) -> None:
        wait = self._settings.wait
        if silent < wait or (await self._was_paid_for() and silent < wait * _RETURN_WAITS):
            return
        await self._terminate(f"{_GIVEN_UP}for {wait:g} s, {why}")

    async def _was_paid_for(self) -> bool:
        handle = await self._handle()
        async with calling(self._settings):
            events = (await handle.fetch_history()).events
        return any(each.HasField("workflow_execution_update_accepted_event_attributes") for each in events)

    async def _progress(self) -> Progress | None:
        client, handle = await self._connection.client(), await self._handle()
        async with calling(self._settings):
            activities = (await handle.describe()).raw_description.pending_activities
        for each in activities:
            if each.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED and each.heartbeat_details.payloads:
                (progress,) = await client.data_converter.decode(each.heartbeat_details.payloads, [Progress])
                return Progress(progress.worker, progress.doing, progress.is_paid_for)
        return None

    async def _handle(self) -> WorkflowHandle[Any, bytes]:
        return (await self._connection.client()).get_workflow_handle(self._name, result_type=bytes)

    def _end(self, ending: Ending, why: str) -> None:
        self._save(ending=ending, why=why)

    def _save(self, **changes: Any) -> None:
        status = replace(self._status, **changes)
        if status != self._status and not self._status.ending:
            self._jobs.statuses.put(self._name, status)
            self._status = status
