"""Tries the Temporal server, and asks for a worker for each repo whose fixes are made on them."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from resolverd.config.playbook import FIXER_KINDS
from resolverd.config.repos import Repo
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError
from resolverd.fixes.agents.fixer import has_own
from resolverd.fixes.workers.bundle import first_commit
from resolverd.fixes.workers.records import NO_SDK, has_sdk
from resolverd.operations.doctor.finding import Finding, from_error, ok
from resolverd.worker.clones import git_of

if TYPE_CHECKING:
    from temporalio.client import Client


def examine_workers(settings: TemporalSettings, repos: Sequence[Repo]) -> Iterator[Finding]:
    yield from asyncio.run(_examine(settings, repos)) if has_sdk() else [from_error("temporal", NO_SDK)]


async def _examine(settings: TemporalSettings, repos: Sequence[Repo]) -> list[Finding]:
    from resolverd.fixes.workers.server import check_access, connect

    try:
        client = await connect(settings)
        await check_access(client, settings)
    except ResolverdError as error:
        return [from_error("temporal", str(error))]
    asked = (_ask_for_worker(client, settings, repo) for repo in repos if repo.settings.fix_on == "workers")
    return [ok("temporal", f"the server at {settings.address} answers"), *await asyncio.gather(*asked)]


async def _ask_for_worker(client: "Client", settings: TemporalSettings, repo: Repo) -> Finding:
    from resolverd.fixes.workers.server import has_worker
    from resolverd.fixes.workers.workflow import repo_queue

    try:
        if await has_worker(client, settings, repo_queue(settings.task_queue, first_commit(git_of(repo)))):
            return ok("workers", f"one is listening for {repo.label}")
        why = f"no worker is listening for {repo.label}; list a clone of it on one, and start `resolverd worker` there"
    except ResolverdError as error:
        why = str(error)
    return from_error("workers", why, "warn" if any(has_own(repo, kind) for kind in FIXER_KINDS) else "fail")
