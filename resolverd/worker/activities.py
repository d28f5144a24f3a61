"""A worker's two activities. The work itself outlives them, since a server that was down gives up on an activity."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.exceptions import ApplicationError

from resolverd import log
from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.workers import workflow
from resolverd.fixes.workers.messages import Answer, Job, Progress, packed
from resolverd.fixes.workers.server import ServerError, UnknownError, calling
from resolverd.fixes.workers.workflow import FixWorkflow, Payer, Ticket
from resolverd.redact import redact
from resolverd.util.process.run import StoppedError
from resolverd.util.stored import parse_record
from resolverd.worker.answers import Answers
from resolverd.worker.clones import Clone
from resolverd.worker.listeners import listeners
from resolverd.worker.work import UnpaidError, Work

BEAT_SECONDS = 1


@dataclass
class _Running:
    work: Work
    result: asyncio.Future[Answer]
    is_paid_for: bool = False


class Activities:
    def __init__(
        self,
        client: Client,
        settings: TemporalSettings,
        me: Payer,
        state: StateDir,
        clones: Mapping[str, Sequence[Clone]],
    ) -> None:
        self._client, self._settings, self._me, self._state, self._clones = client, settings, me, state, clones
        self._running: dict[str, _Running] = {}
        self._watchers: set[asyncio.Task[None]] = set()
        self._is_stopping = False

    @activity.defn(name=workflow.WORK)
    async def work(self, ticket: Ticket, turn: int, refusals: dict[str, str]) -> bytes:
        name = activity.info().workflow_id or ""
        if self._is_stopping or ticket.first_commit not in self._clones or name in self._running:
            raise ApplicationError("not for this worker", type=workflow.PASSED_ON)
        clones = [each for each in self._clones[ticket.first_commit] if ticket.kind in each.kinds]
        if not clones or self._me.queue in refusals:
            raise await self._refusal(ticket, refusals, refusals.get(self._me.queue, ""))
        activity.heartbeat(Progress(self._me.name, "fetching the job"))
        running = None
        try:
            async with calling(self._settings):
                job = await self._client.get_workflow_handle(name).query(FixWorkflow.job)
            running = self._start(name, parse_record(job, Job, "the job"), turn, clones)
            return packed(await self._attend(name, running))
        except (StoppedError, ServerError):
            raise ApplicationError("it was stopped", type=workflow.PASSED_ON) from None
        except Exception as error:
            why = redact(f"the worker {self._me.name} cannot make it: {explain(error, 'the job')}")
            log.warning("job-refused", job=name, cause=why)
            if running and running.is_paid_for and not isinstance(error, UnpaidError):
                raise ApplicationError(why) from None
        raise await self._refusal(ticket, refusals, why)

    async def _refusal(self, ticket: Ticket, refusals: Mapping[str, str], why: str) -> ApplicationError:
        """Passes the job on while some other worker, perhaps a busy one, may yet do it. `why` is empty for no fixer."""
        listening = await listeners(self._client, self._settings, ticket.first_commit, ticket.kind)
        if listening - {self._me.queue, *refusals}:
            return ApplicationError(why, self._me.queue, type=workflow.PASSED_ON)
        if why := why or next(filter(None, refusals.values()), ""):
            return ApplicationError(why, self._me.queue, type=workflow.REFUSED)
        return ApplicationError(f"the workers have no {ticket.kind}", self._me.queue, type=workflow.NO_FIXER)

    @activity.defn(name=workflow.COLLECT)
    async def collect(self) -> bytes:
        name = activity.info().workflow_id or ""
        if running := self._running.get(name):
            with contextlib.suppress(StoppedError, ResolverdError, OSError):
                await self._attend(name, running)
        answer = Answers(self._state).get(name)
        if answer is None or answer.last_round is None:
            raise ApplicationError("no round had ended", type=workflow.LOST)
        return packed(answer)

    async def stop(self) -> None:
        """Ends the running commands. A job that has paid for nothing goes to another worker."""
        self._is_stopping = True
        for running in self._running.values():
            running.work.stop.set()
        await asyncio.gather(*(each.result for each in self._running.values()), return_exceptions=True)

    def _start(self, name: str, job: Job, turn: int, clones: Sequence[Clone]) -> _Running:
        loop = asyncio.get_running_loop()

        def may_pay() -> bool:
            return asyncio.run_coroutine_threadsafe(self._may_pay(name, turn), loop).result()

        def on_end(result: asyncio.Future[Answer]) -> None:
            del self._running[name]
            log.info("job-ended", job=name, rounds=0 if result.exception() else result.result().rounds)

        log.info("job-taken", job=name, fixer=job.kind)
        work, thread = Work(name, job, self._me.name, self._state, may_pay), ThreadPoolExecutor(1)
        running = self._running[name] = _Running(work, loop.run_in_executor(thread, work.run, clones))
        running.result.add_done_callback(on_end)
        thread.shutdown(wait=False)
        return running

    async def _attend(self, name: str, running: _Running) -> Answer:
        try:
            while not running.result.done():
                activity.heartbeat(Progress(self._me.name, running.work.doing, running.is_paid_for))
                await asyncio.wait([running.result], timeout=BEAT_SECONDS)
        except asyncio.CancelledError:
            details = activity.cancellation_details()
            if not running.is_paid_for or (details and details.cancel_requested):
                running.work.stop.set()
            else:
                self._watchers.add(watcher := asyncio.create_task(self._stop_once_closed(name, running)))
                watcher.add_done_callback(self._watchers.discard)
            raise
        return running.result.result()

    async def _stop_once_closed(self, name: str, running: _Running) -> None:
        """Either home has ended the workflow, or the server missed our heartbeats and will ask for the answer."""
        while not running.result.done():
            try:
                async with calling(self._settings):
                    status = (await self._client.get_workflow_handle(name).describe()).status
            except ServerError as error:
                status = None if isinstance(error, UnknownError) else WorkflowExecutionStatus.RUNNING
            if status is not WorkflowExecutionStatus.RUNNING:
                running.work.stop.set()
            await asyncio.wait([running.result], timeout=BEAT_SECONDS)

    async def _may_pay(self, name: str, turn: int) -> bool:
        running, handle = self._running[name], self._client.get_workflow_handle(name)
        while running.work.is_wanted():
            try:
                async with calling(self._settings):
                    running.is_paid_for = await handle.execute_update(FixWorkflow.may_pay, args=[turn, self._me])
                return running.is_paid_for and running.work.is_wanted()
            except UnknownError:
                break
            except (ServerError, WorkflowUpdateRPCTimeoutOrCancelledError):
                await asyncio.sleep(BEAT_SECONDS)
        return False
