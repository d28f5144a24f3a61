"""The workflow of one attempt. Workers run it, and home starts it.

It waits on its repo's own task queue, which only workers with a clone listen to. Its work waits on a queue that all
repos share, so that a worker's limit and the order of priority hold over all of them.
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, TimeoutType, is_cancelled_exception

# The activities.
WORK, COLLECT = "resolverd-work", "resolverd-collect"
# The types of their errors. Another worker may take it; none that has the repo can; none has that kind of fixer.
PASSED_ON, REFUSED, NO_FIXER = "passed-on", "refused", "no-fixer"
LOST = "lost"
# The message with which a job that home took back ends.
WITHDRAWN = "withdrawn"
HEARTBEAT_SECONDS = 15
_MOST_COLLECTS = 3
_LONGEST_WORK = timedelta(hours=12)
# A try may have been paid for, so only this code decides on another.
_ONCE = RetryPolicy(maximum_attempts=1)


@dataclass(frozen=True)
class Ticket:
    """All that a worker needs in order to pass a job on. The job itself is large, and is asked for."""

    shared_queue: str
    first_commit: str
    kind: str
    # How long a worker that has gone silent is waited for.
    return_seconds: float


@dataclass(frozen=True)
class Payer:
    name: str
    # The task queue that only it listens to.
    queue: str


def repo_queue(task_queue: str, first_commit: str) -> str:
    return f"{task_queue}/repo/{first_commit}"


@workflow.defn(name="resolverd-fix")
class FixWorkflow:
    @workflow.init
    def __init__(self, ticket: Ticket, job: bytes) -> None:
        self._job, self._turn = job, 0
        self._payer: Payer | None = None
        self._is_withdrawn = False

    @workflow.query
    def job(self) -> bytes:
        return self._job

    @workflow.update
    def may_pay(self, turn: int, payer: Payer) -> bool:
        """Lets one worker start a fixer, ever. One that was given up on, and has woken since, is too late."""
        if turn == self._turn and self._payer is None and not self._is_withdrawn:
            self._payer = payer
        return turn == self._turn and self._payer == payer

    @workflow.update
    def withdraw(self) -> bool:
        """Returns whether it came in time, so that no worker will pay."""
        self._is_withdrawn = self._payer is None
        return self._is_withdrawn

    @workflow.run
    async def run(self, ticket: Ticket, job: bytes) -> bytes:
        # By each worker's own queue.
        refusals: dict[str, str] = {}
        while not self._is_withdrawn:
            try:
                return await _call(WORK, [ticket, self._turn, refusals], ticket.shared_queue, None)
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise
                cause = error.cause
            # A worker names itself in an error only if it has paid for nothing.
            if isinstance(cause, ApplicationError) and cause.details:
                if cause.type != PASSED_ON:
                    raise ApplicationError(cause.message, type=cause.type)
                refusals[str(cause.details[0])], self._payer = cause.message, None
            if self._payer:
                return await _collect(self._payer, ticket)
            self._turn += 1
            if self._turn > 2:
                # The workers that can do it are busy, and an idle one that cannot keeps being asked.
                await asyncio.sleep(min(self._turn / 4, 10))
        # Home ends it sooner, unless it is stopped first.
        raise ApplicationError(WITHDRAWN)


async def _collect(payer: Payer, ticket: Ticket) -> bytes:
    """Asks the worker for what it has, once it or the server is back."""
    for _ in range(_MOST_COLLECTS):
        try:
            return await _call(COLLECT, [], payer.queue, timedelta(seconds=ticket.return_seconds))
        except ActivityError as error:
            if is_cancelled_exception(error):
                raise
            if getattr(error.cause, "type", None) in (LOST, TimeoutType.SCHEDULE_TO_START):
                break
    raise ApplicationError(payer.name, type=LOST)


async def _call(activity: str, arguments: list[object], queue: str, start_within: timedelta | None) -> bytes:
    answer: bytes = await workflow.execute_activity(
        activity,
        args=arguments,
        task_queue=queue,
        result_type=bytes,
        schedule_to_start_timeout=start_within,
        start_to_close_timeout=_LONGEST_WORK,
        heartbeat_timeout=timedelta(seconds=HEARTBEAT_SECONDS),
        retry_policy=_ONCE,
    )
    return answer


@workflow.defn(name="resolverd-ping")
class PingWorkflow:
    """Shows that a worker is listening now. The server goes on listing one for minutes after its death."""

    @workflow.run
    async def run(self) -> None:
        return None
