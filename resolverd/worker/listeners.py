"""Which workers listen for a repo. Each says in its name on that queue which kinds of fixer it has there."""

import time
from collections.abc import Iterable

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from resolverd.config.temporal import TemporalSettings
from resolverd.fixes.workers.server import calling
from resolverd.fixes.workers.workflow import Payer, repo_queue

# A poll is renewed every minute, and the server lists a dead worker for five.
_LONGEST_POLL = 75


def identity(me: Payer, kinds: Iterable[str]) -> str:
    return f"{me.name} {','.join(sorted(kinds))} {me.queue}"


async def listeners(client: Client, settings: TemporalSettings, first_commit: str, kind: str) -> set[str]:
    """Returns the own queue of each that has that kind of fixer."""
    request = DescribeTaskQueueRequest(
        namespace=settings.namespace,
        task_queue=TaskQueue(name=repo_queue(settings.task_queue, first_commit)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    async with calling(settings):
        pollers = (await client.workflow_service.describe_task_queue(request)).pollers
    recent = (
        each.identity.rsplit(" ", 2) for each in pollers if time.time() - each.last_access_time.seconds < _LONGEST_POLL
    )
    return {words[2] for words in recent if len(words) == 3 and kind in words[1].split(",")}
