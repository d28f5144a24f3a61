"""Sends HTTP requests to one service with its token, and turns every failure into an ApiError."""

import contextlib
import functools
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import httpx

from resolverd import __version__
from resolverd.redact import redact
from resolverd.state.rate_limit import hold_seconds
from resolverd.util.text import one_line

REQUEST_TIMEOUT = 30
_MAX_REDIRECTS = 5
Body = TypeVar("Body")


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, code: str = "", *, hold: float | None = None, was_sent: bool = True
    ) -> None:
        """`status` is 0 when there was no usable reply. `hold` is the seconds that a rate limit asks us to wait."""
        super().__init__(message)
        self.status, self.code, self.hold = status, code, hold
        self.is_transient = hold is not None or status in (0, 408) or status >= 500
        # The request may have taken effect despite the error.
        self.is_uncertain = self.is_transient and hold is None and was_sent


class Api:
    def __init__(
        self,
        base: str,
        token: str,
        headers: Mapping[str, str] | None = None,
        *,
        timeout: float = REQUEST_TIMEOUT,
        heeds_reset: bool = False,
    ) -> None:
        """`heeds_reset` is for a service whose x-ratelimit-reset is known to be a time at which to come back."""
        self._base, self._token, self._heeds_reset = httpx.URL(base.rstrip("/") + "/"), token, heeds_reset
        self._total_seconds, self._timeout = timeout, httpx.Timeout(timeout, connect=min(timeout, 10))
        self._headers = {
            "Authorization": f"Bearer {token}",
            "User-Agent": f"resolverd/{__version__}",
            **(headers or {}),
        }

    def send(self, method: str, path: str, body: object = None, etag: str | None = None) -> httpx.Response:
        """Returns a successful or 304 response. `path` may be a URL that the service gave."""
        headers, url = self._headers | ({"If-None-Match": etag} if etag else {}), self._base
        try:
            # Followed here, since httpx would go to any host, and would turn a POST into a GET.
            for _ in range(_MAX_REDIRECTS):
                url = url.join(path)
                if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
                    raise ApiError(400, f"it pointed at another host, {url.host}, which is not given the token")
                client = _client(may_use_proxy=url.scheme == "https")
                with _cut_off_after(self._total_seconds) as trace:
                    response = client.request(
                        method, url, json=body, headers=headers, timeout=self._timeout, extensions={"trace": trace}
                    )
                if not response.has_redirect_location or (method != "GET" and response.status_code in (302, 303)):
                    break
                path = response.headers["location"]
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            was_sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.LocalProtocolError)
            raise ApiError(0, self._clean(f"no answer from {self._base.host}: {error!r}"), was_sent=was_sent) from None
        if not response.is_success and response.status_code != 304:
            raise self._error_from(response)
        return response

    def send_for_object(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        return json_body(self.send(method, path, body), dict)

    def _error_from(self, response: httpx.Response) -> ApiError:
        # Cursor has three shapes of error body and GitHub a fourth, and a proxy may send HTML.
        body: dict[str, Any] = {}
        with contextlib.suppress(ApiError):
            body = json_body(response, dict)
        inner = body["error"] if isinstance(body.get("error"), dict) else body
        parts = [inner.get("message") or inner.get("error") or response.reason_phrase]
        if isinstance(body.get("errors"), list):
            parts += [
                each.get("message") or each.get("code") if isinstance(each, dict) else each for each in body["errors"]
            ]
        message = self._clean(f"HTTP {response.status_code}: {'; '.join(map(str, parts))}")
        hold = _seconds_to_hold(response, message, heeds_reset=self._heeds_reset)
        return ApiError(response.status_code, message, str(inner.get("code") or ""), hold=hold)

    def _clean(self, text: str) -> str:
        return one_line(redact(text[:5000], [self._token, repr(self._token)[1:-1]]), 400)


def json_body(response: httpx.Response, kind: type[Body]) -> Body:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := response.json(), kind):
            return value
    raise ApiError(0, f"HTTP {response.status_code} from {response.url.host}, but not the JSON expected")


def text_in(holder: object, key: str) -> str:
    """Returns a string from a part of a reply, or "" if that part does not have the expected shape."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""


def _seconds_to_hold(response: httpx.Response, message: str, *, heeds_reset: bool) -> float | None:
    """Returns None unless the response is a rate limit, which GitHub gives as 403 as often as 429."""
    headers, now = response.headers, time.time()
    is_spent = heeds_reset and headers.get("x-ratelimit-remaining") == "0"
    is_limited = is_spent or "retry-after" in headers or "rate limit" in message.lower()
    if response.status_code != 429 and not (response.status_code == 403 and is_limited):
        return None
    reset = headers.get("x-ratelimit-reset", "")
    if "retry-after" not in headers and is_spent and reset.isdecimal() and int(reset) > now - 60:
        return hold_seconds(str(max(int(reset) + 1 - now, 1)), now)
    return hold_seconds(headers.get("retry-after"), now)


@contextlib.contextmanager
def _cut_off_after(seconds: float) -> Iterator[Callable[[str, Mapping[str, Any]], None]]:
    """Yields an httpx trace hook that limits a whole request. httpx times each read, so a dripping reply never ends."""
    is_late = threading.Event()

    def cut(connection: socket.socket) -> None:
        is_late.set()
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def trace(event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            # A duplicate, since TLS takes the original's descriptor over.
            connection = cleanup.enter_context(details["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(seconds, cut, [connection])
            timer.daemon = True
            timer.start()
            cleanup.callback(timer.join)
            cleanup.callback(timer.cancel)

    try:
        with contextlib.ExitStack() as cleanup:
            yield trace
    finally:
        # Also with no error, since a body of no stated length looks whole when it is cut.
        if is_late.is_set():
            raise httpx.ReadTimeout(f"the reply took over {seconds:g} s")


@functools.cache
def _client(*, may_use_proxy: bool) -> httpx.Client:
    """Returns a shared client. Only HTTPS may use a proxy, which would otherwise read the token."""
    # A kept connection that the server has closed would make a request look lost.
    return httpx.Client(trust_env=may_use_proxy, limits=httpx.Limits(max_keepalive_connections=0))
