"""The connection to the Temporal server, and the errors of a call to it."""

import asyncio
import contextlib
import re
import uuid
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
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
# A connection that breaks gives any of these.
_SILENT = (
    None,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
)
# In connecting and in polling, the SDK gives the server's answer only as the text of a Rust value.
_STATUS = re.compile(r'Status \{ code: (\w+), message: "(.*?)"')
_CODES = {each.name.title().replace("_", ""): each for each in RPCStatusCode}


class ServerError(ResolverdError):
    """The server did not answer, or refused."""


class UnknownError(ServerError):
    """The server has no such workflow, or no such namespace."""


class DeniedError(ServerError):
    """The server does not accept our key, so waiting will not help."""


def api_key() -> str | None:
    return inherited((API_KEY,)).get(API_KEY, "").strip() or None


async def connect(settings: TemporalSettings, identity: str | None = None) -> Client:
    key = api_key()
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"{API_KEY} has a character that no key has", "copy it again")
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


async def check_access(client: Client, settings: TemporalSettings) -> None:
    """Raises unless we may use the namespace. A server may let anybody connect."""
    async with calling(settings):
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=settings.namespace))


@contextlib.asynccontextmanager
async def calling(settings: TemporalSettings, seconds: float | None = CALL_SECONDS) -> AsyncIterator[None]:
    """Limits the block's time, which the SDK would spend on retries, and gives its errors a remedy."""
    try:
        async with asyncio.timeout(seconds):
            yield
    # The SDK raises RuntimeError for any failure to connect.
    except (TimeoutError, RPCError, RuntimeError) as error:
        raise server_error(settings, error) from None


def server_error(settings: TemporalSettings, error: BaseException) -> ServerError:
    server, status, said = f"the Temporal server at {settings.address}", getattr(error, "status", None), str(error)
    if status is None and (found := _STATUS.search(said)):
        status, said = _CODES.get(found[1]), found[2]
    if "InvalidContentType" in said:
        remedy = f"give it TLS, or remove {API_KEY} and the keys for TLS under `temporal`"
        return ServerError(f"{server} does not speak TLS", remedy)
    said = said and f" ({one_line(redact(said), 300).replace('; ', ', ')})"
    if status in _DENIED and api_key():
        remedy = f"correct it in the env_file, and check that it is for the namespace {settings.namespace}"
        return DeniedError(f"{server} refuses {API_KEY}{said}", remedy)
    if status in _DENIED:
        return DeniedError(f"{server} refuses a call without a key{said}", f"put {API_KEY} in the env_file")
    if status in _SILENT:
        return ServerError(f"{server} does not answer{said}", "start it, or correct `temporal` in the config")
    kind = UnknownError if status is RPCStatusCode.NOT_FOUND else ServerError
    return kind(f"{server} refuses{said}", "check `temporal` in the config")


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
