"""The connection to the Temporal server, and the errors of a call to it."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client, WorkflowFailureError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from resolverd.config.temporal import API_KEY, TemporalSettings
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.fixes.workers.workflow import PingWorkflow
from resolverd.redact import redact
from resolverd.util.process.environment import inherited
from resolverd.util.text import one_line

CALL_SECONDS = 5
_PING_SECONDS = 3
# The SDK's own log would break into ours, which is JSON.
_RUNTIME = Runtime(telemetry=TelemetryConfig(logging=None))
_DENIED = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)


class ServerError(ResolverdError):
    """The server did not answer, or refused."""


class UnknownError(ServerError):
    """The server has no such workflow, or no such namespace."""


async def connect(settings: TemporalSettings, identity: str | None = None) -> Client:
    key = inherited((API_KEY,)).get(API_KEY, "").strip() or None
    uses_tls = bool(key or settings.has_tls_options) if settings.tls is None else settings.tls
    if key and not uses_tls and not settings.is_on_loopback:
        raise UsageError(f"{API_KEY} would be sent to {settings.address} in the clear", "remove `tls: false`")
    tls = TLSConfig(
        server_root_ca_cert=_read(settings.ca_file),
        client_cert=_read(settings.cert_file),
        client_private_key=_read(settings.key_file),
        domain=settings.server_name,
    )
    async with calling(settings):
        return await Client.connect(
            settings.address,
            namespace=settings.namespace,
            api_key=key,
            tls=tls if uses_tls else False,
            identity=identity,
            runtime=_RUNTIME,
        )


@contextlib.asynccontextmanager
async def calling(settings: TemporalSettings, seconds: float | None = CALL_SECONDS) -> AsyncIterator[None]:
    """Limits the block's time, which the SDK would spend on retries, and gives its errors a remedy."""
    server, remedy = f"the Temporal server at {settings.address}", "start it, or correct `temporal` in the config"
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ServerError(f"{server} does not answer", remedy) from None
    # The SDK raises RuntimeError for any failure to connect.
    except (RPCError, RuntimeError) as error:
        said, status = one_line(redact(str(error)), 300).replace("; ", ", "), getattr(error, "status", None)
        kind = UnknownError if status is RPCStatusCode.NOT_FOUND else ServerError
        what = "does not answer" if status in (None, RPCStatusCode.UNAVAILABLE) else "refuses"
        raise kind(f"{server} {what} ({said})", f"check {API_KEY}" if status in _DENIED else remedy) from None


async def has_worker(client: Client, settings: TemporalSettings, queue: str) -> bool:
    """Whether a worker answers on that repo's queue. A busy one does too."""
    name, limit = f"resolverd-ping-{uuid.uuid4()}", timedelta(seconds=_PING_SECONDS)
    try:
        async with calling(settings, _PING_SECONDS + CALL_SECONDS):
            await client.execute_workflow(PingWorkflow.run, id=name, task_queue=queue, execution_timeout=limit)
    except WorkflowFailureError:
        return False
    return True


def _read(file: Path | None) -> bytes | None:
    try:
        return file.read_bytes() if file else None
    except OSError as error:
        raise UsageError(explain(error, "temporal")) from None
