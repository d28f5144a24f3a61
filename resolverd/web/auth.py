"""Checks each request's host, origin and token. A report can start code, so every route is behind this."""

from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resolverd.errors import ResolverdError
from resolverd.web.address import is_our_host
from resolverd.web.context import WebContext
from resolverd.web.credentials import Credentials, is_same_secret
from resolverd.web.pages import is_for_a_person, render

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would send our own forms with an Origin of null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_SESSION_SECONDS = 30 * 86_400


def error_response(status: int, why: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": why}, status, headers)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, context: WebContext) -> None:
        self._app, self._context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if scope["path"] == "/report":
                    self._context.intake_codes[message["status"]] += 1
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """A refusal or a redirect, or None if the request may go on to its route."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not is_our_host(host, self._context.setup().config.http.allowed_hosts):
            return _refusal(request, 403, "this Host is not one of ours; add it to http.allowed_hosts")
        is_foreign = request.method != "GET" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            return _refusal(request, 403, "requests from another site's page are refused")
        if request.scope["path"] == "/healthz":
            return None
        try:
            credentials = self._context.credentials()
        except ResolverdError:
            return _refusal(request, 503, "the token file cannot be used; run `resolverd ui` to see why")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        request.state.has_token = scheme.lower() == "bearer" and credentials.is_token(bearer.strip())
        # By port, so that two servers on one machine do not end each other's sessions.
        cookie = f"resolverd-{urlsplit(f'//{host}').netloc.rpartition(':')[2].encode().hex()}"
        if request.method == "GET" and (redirect := _start_session(request, credentials, cookie)):
            return redirect
        has_session = is_same_secret(request.cookies.get(cookie, ""), credentials.session_cookie)
        if request.state.has_token or (has_session and request.scope["path"] != "/report"):
            return None
        if is_for_a_person(request):
            return _refusal(request, 401, _why_signed_out(request, cookie), _CHALLENGE)
        why = "the token is missing or wrong; send `Authorization: Bearer TOKEN`, or for a browser run `resolverd ui`"
        return error_response(401, why, _CHALLENGE)


def _refusal(request: Request, status: int, why: str, headers: dict[str, str] | None = None) -> Response:
    if not is_for_a_person(request):
        return error_response(status, why, headers)
    response = render("locked.html", status, why=why)
    response.headers.update(headers or {})
    return response


def _why_signed_out(request: Request, cookie: str) -> str:
    if "token" in request.query_params:
        cause = "this link is over ten minutes old, or the token has been replaced"
    elif cookie in request.cookies:
        cause = "the token has been replaced, which ended this session"
    else:
        cause = "this browser has no session"
    return f"{cause}; run `resolverd ui` for a new link"


def _start_session(request: Request, credentials: Credentials, cookie: str) -> Response | None:
    """If the URL holds a valid token, a redirect that drops it and sets the session cookie."""
    given = request.query_params.get("token", "")
    if request.scope["path"] != "/" or not (credentials.is_link_token(given) or credentials.is_token(given)):
        return None
    rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
    response.set_cookie(cookie, credentials.session_cookie, _SESSION_SECONDS, httponly=True, samesite="strict")
    return response
