"""The routes, and the thread that serves them."""

import contextlib
import logging
import socket
import threading
from collections.abc import Callable, Iterator

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from resolverd import log
from resolverd.config.file import host_and_port
from resolverd.config.repos import Setup
from resolverd.errors import UsageError, explain
from resolverd.redact import redact
from resolverd.web import openapi
from resolverd.web.address import url_of
from resolverd.web.auth import AuthMiddleware, error_response
from resolverd.web.context import WebContext
from resolverd.web.decide_page import DecidePage
from resolverd.web.intake import Intake
from resolverd.web.metrics import Metrics
from resolverd.web.pages import is_for_a_person, render
from resolverd.web.queue_page import QueuePage
from resolverd.web.report_page import ReportPage
from resolverd.web.trends import Trends

# In place of the standard phrases that Starlette's router gives.
_ROUTER_ERRORS = {
    "Not Found": "there is no such route; /openapi.json lists them",
    "Method Not Allowed": "this route does not take that method; the Allow header says which it does",
}


@contextlib.contextmanager
def serving(setup: Callable[[], Setup], listen: str, *, is_daemon: bool) -> Iterator[str]:
    """Serve on a thread, and yield the URL. Connections are taken from that moment."""
    context = WebContext(setup, is_daemon=is_daemon)
    with _listen_on(listen) as listener:
        context.credentials()
        # Its own lines would come among our JSON, and an access log would hold the link's token.
        logging.getLogger("uvicorn").setLevel(logging.CRITICAL)
        config = uvicorn.Config(
            AuthMiddleware(_app(context), context),
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        # Filling the index reads every report, so it starts before the first request.
        threading.Thread(target=_fill_index, args=[context], name="report-index", daemon=True).start()
        url = url_of(*listener.getsockname()[:2])
        if is_daemon:
            log.info("listening", url=url)
        try:
            yield url
        finally:
            context.stopping.set()
            server.should_exit = True
            thread.join(1.5)


def _listen_on(listen: str) -> socket.socket:
    try:
        host, port = host_and_port(listen)
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except ValueError as error:
        raise UsageError(f"{listen!r} {error}") from None
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        remedy = "choose another address, or stop what has this one"
        raise UsageError(f"cannot listen on {listen}: {cause}; {remedy}") from None


def _fill_index(context: WebContext) -> None:
    with contextlib.suppress(Exception):  # The first request will meet it again, and say what it is.
        context.rows()


def _app(context: WebContext) -> Starlette:
    intake, deciding, metrics = Intake(context), DecidePage(context), Metrics(context)

    async def health(request: Request) -> Response:
        return PlainTextResponse("ok\n")

    routes = [
        Route("/healthz", health),
        Route("/report", intake.report, methods=["POST"]),
        Route("/reports/{id:path}", intake.poll),
        Route("/metrics", lambda request: Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)),
        Route("/openapi.json", lambda request: JSONResponse(openapi.document())),
        Route("/", QueuePage(context).page),
        Route("/r/{key}", ReportPage(context).page),
        Route("/r/{key}/{action}", deciding.decide_one, methods=["POST"]),
        Route("/r/{key}/{action}", deciding.back_to_report),
        Route("/decide", deciding.page),
        Route("/decide", deciding.decide_several, methods=["POST"]),
        Route("/trends", Trends(context).page),
        Mount("/static", StaticFiles(packages=[("resolverd.web", "static")])),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _on_error, Exception: _on_error})


def _on_error(request: Request, error: Exception) -> Response:
    """Turn any error into a page for a browser, or into JSON."""
    if isinstance(error, HTTPException):
        status, headers = error.status_code, dict(error.headers or {})
        why = _ROUTER_ERRORS.get(error.detail, error.detail)
    elif isinstance(error, ClientDisconnect):
        status, why, headers = 400, "the request ended before its body did", {}
    else:
        status, why, headers = 500, explain(error, "the web side"), {}
        log.error("problem", error=why)
    # A refusal may quote the request, and ends up in the sender's CI log.
    why = redact(why)
    return render("refused.html", status, why=why) if is_for_a_person(request) else error_response(status, why, headers)
