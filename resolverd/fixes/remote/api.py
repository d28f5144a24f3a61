"""Sends HTTP requests to one service with its token, and turns every failure into an ApiError."""

import contextlib
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import httpx

from resolverd import __version__
from resolverd.redact import redact
from resolverd.state.rate_limit import hold_seconds
from resolverd.util import network
from resolverd.util.process.environment import inherited
from resolverd.util.text import one_line
from resolverd.util.times import parse_time

REQUEST_TIMEOUT = 30
# The code of an error in the proxy's or the CA's variables.
BAD_SETTINGS = "network_settings"
_MAX_REDIRECTS = 5
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.LocalProtocolError, httpx.ProxyError)
Body = TypeVar("Body")


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        code: str = "",
        *,
        hold: float | None = None,
        is_hold_guessed: bool = False,
        was_sent: bool = True,
    ) -> None:
        """`status` is 0 when there was no usable reply. `hold` is the seconds that a rate limit asks us to wait."""
        super().__init__(message)
        self.status, self.code, self.hold, self.is_hold_guessed = status, code, hold, is_hold_guessed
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
        # When requests may go again, if a reply has said that none is left.
        self.spent_until = 0.0

    def send(self, method: str, path: str, body: object = None, etag: str | None = None) -> httpx.Response:
        """Returns a successful or 304 response. `path` may be a URL that the service gave."""
        headers, url = self._headers | ({"If-None-Match": etag} if etag else {}), self._base
        if (left := self.spent_until - time.time()) > 0:
            raise ApiError(429, "the rate limit has been reached", hold=left)
        try:
            # Followed here, since httpx would go to any host, and would turn a POST into a GET.
            for _ in range(_MAX_REDIRECTS):
                url = url.join(path)
                if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
                    raise ApiError(400, f"it pointed at another host, {url.host}, which is not given the token")
                response = self._send_once(method, url, body, headers)
                if not response.has_redirect_location or (method != "GET" and response.status_code in (302, 303)):
                    break
                path = response.headers["location"]
        except network.NetworkSettingsError as error:
            raise ApiError(0, self._clean(str(error)), BAD_SETTINGS, was_sent=False) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            message = self._clean(f"no answer from {self._base.host}: {error!r}")
            raise ApiError(0, message, was_sent=not isinstance(error, _UNSENT)) from None
        if self._heeds_reset and (seconds := _seconds_to_reset(response.headers)):
            self.spent_until = time.time() + seconds
        if not response.is_success and response.status_code != 304:
            raise self._error_from(response)
        return response

    def send_for_object(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        return json_body(self.send(method, path, body), dict)

    def _send_once(self, method: str, url: httpx.URL, body: object, headers: Mapping[str, str]) -> httpx.Response:
        with _cut_off_after(self._total_seconds) as trace:
            return network.request(
                method,
                str(url),
                inherited(()),
                # Without TLS a proxy would read the token.
                may_use_proxy=url.scheme == "https",
                json=body,
                headers=headers,
                timeout=self._timeout,
                extensions={"trace": trace},
            )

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
        status, code, now = response.status_code, str(inner.get("code") or ""), time.time()
        stated = [self.spent_until - now] if self.spent_until > now else []
        stated += [hold_seconds(response.headers["retry-after"], now)] if "retry-after" in response.headers else []
        # GitHub gives a rate limit as 403 as often as 429.
        if status == 429 or (status == 403 and (stated or re.search("(?i)rate limit|abuse detection", message))):
            hold = max(stated, default=hold_seconds(None, now))
            return ApiError(status, message, code, hold=hold, is_hold_guessed=not stated)
        return ApiError(status, message, code)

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


def _seconds_to_reset(headers: httpx.Headers) -> float:
    """Returns how long no request is left for. Any reply can say so, the last successful one too."""
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") != "0" or not reset.isdecimal():
        return 0
    # The time is by the server's clock, which ours may not agree with.
    now = parse_time(headers.get("date")) or time.time()
    return hold_seconds(str(max(float(reset) + 1 - now, 1)), now)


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
