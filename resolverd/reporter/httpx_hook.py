"""Reports an httpx client's failed requests. Its event hooks never see a network error, so `send` is wrapped."""

import functools
import inspect
from typing import Any

from resolverd.reporter import background
from resolverd.reporter.models import Draft


def watch(client: Any, lowest_status: int, body_bytes: int) -> None:
    send = getattr(client.send, "unwatched", client.send)

    def report_status(request: Any, response: Any) -> Any:
        if response.status_code >= lowest_status:
            with background.never_raising():
                # A streamed body is the caller's to read, so it is neither taken nor waited for.
                body = response.content[:body_bytes] if response.is_stream_consumed else b""
                if len(body) == body_bytes:
                    # The cut may have gone through a secret, half of which would match no pattern.
                    body = body.rpartition(b" ")[0] or body[:-200]
                _report(request, f"HTTP {response.status_code}", body.decode("utf-8", "replace"))
        return response

    def report_error(request: Any, error: Exception) -> None:
        with background.never_raising():
            if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
                _report(request, f"{type(error).__name__}: {error}", "")

    @functools.wraps(send)
    def send_watched(request: Any, **options: Any) -> Any:
        try:
            return report_status(request, send(request, **options))
        except Exception as error:
            report_error(request, error)
            raise

    @functools.wraps(send)
    async def send_watched_async(request: Any, **options: Any) -> Any:
        try:
            return report_status(request, await send(request, **options))
        except Exception as error:
            report_error(request, error)
            raise

    watched: Any = send_watched_async if inspect.iscoroutinefunction(send) else send_watched
    watched.unwatched = send
    client.send = watched


def _report(request: Any, what: str, body: str) -> None:
    """Report a request, without its query or headers. The caller has its response, so it is not made to wait."""
    url = request.url
    call = f"{request.method} {url.scheme}://{url.netloc.decode()}{url.path}"
    background.send_without_waiting(
        Draft(message=f"{call} failed: {what}", trace=body, category="runtime", is_automatic=True)
    )
