"""Who may come in. A report can start code, so every request passes here, whatever its route."""

from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resolverd.errors import ResolverdError
from resolverd.web.address import is_our_host
from resolverd.web.context import WebContext
from resolverd.web.credentials import Keys, same

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would send our own forms with an Origin of null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_SESSION_SECONDS = 30 * 86_400


def refusal(status: int, why: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": why}, status, headers)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, desk: WebContext) -> None:
        self._app, self._desk = app, desk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if scope["path"] == "/report":
                    self._desk.intake_codes[message["status"]] += 1
            await send(message)

        await (self._stop(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _stop(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not is_our_host(host, self._desk.loaded().config.http.allowed_hosts):
            return refusal(403, "this Host is not one of ours; add it to http.allowed_hosts")
        is_foreign = request.method != "GET" and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            return refusal(403, "requests from another site's page are refused")
        if request.scope["path"] == "/healthz":
            return None
        try:
            keys = self._desk.keys()
        except ResolverdError:
            return refusal(503, "the token file cannot be used; run `resolverd ui` to see why")
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        request.state.has_token = scheme.lower() == "bearer" and keys.is_token(credential.strip())
        # By port, so that two of us on one machine do not end each other's sessions.
        cookie = f"resolverd-{urlsplit(f'//{host}').netloc.rpartition(':')[2].encode().hex()}"
        if request.method == "GET" and (traded := _trade(request, keys, cookie)):
            return traded
        has_session = request.scope["path"] != "/report" and same(request.cookies.get(cookie, ""), keys.session)
        if request.state.has_token or has_session:
            return None
        why = "the token is missing or wrong; send `Authorization: Bearer TOKEN`, or for a browser run `resolverd ui`"
        return refusal(401, why, {"WWW-Authenticate": "Bearer"})


def _trade(request: Request, keys: Keys, cookie: str) -> Response | None:
    given = request.query_params.get("token", "")
    if request.scope["path"] != "/" or not (keys.is_ticket(given) or keys.is_token(given)):
        return None
    rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
    response.set_cookie(cookie, keys.session, _SESSION_SECONDS, httponly=True, samesite="strict")
    return response
