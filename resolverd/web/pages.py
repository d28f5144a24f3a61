"""The queue and report pages, and the report's buttons."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from resolverd.errors import ResolverdError
from resolverd.operations import report_actions
from resolverd.operations.check_output import before_and_after
from resolverd.operations.details import details_of, proof_in_words
from resolverd.operations.find import FoundReport
from resolverd.operations.find_fix import fix_of, require_fix
from resolverd.operations.logs import attempt_lines
from resolverd.operations.undo import undo
from resolverd.redact import redact
from resolverd.state.daemons import live_daemons
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line, plural, printable
from resolverd.util.times import format_span, format_time
from resolverd.util.worktrees import label_of
from resolverd.web import page_data
from resolverd.web.context import WebContext
from resolverd.web.credentials import is_same_secret
from resolverd.web.intake import read_body

_ACTIONS: dict[str, Callable[[FoundReport, Ledger], object]] = {
    "retry": report_actions.retry,
    "cancel": report_actions.cancel,
    "undo": lambda found, ledger: undo(require_fix(found, ledger), ledger),
}
_DONE = {"retry": "It was made pending again.", "cancel": "It was cancelled.", "undo": "The fix was taken back."}
_LOG_LINES, _DIFF_LINES = 400, 2000


def _as_text(value: object) -> object:
    """Remove what could reorder or hide text, and what UTF-8 cannot carry. Autoescaping stops only markup."""
    return printable(value) if type(value) is str else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("resolverd.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "headline": lambda text: one_line(redact(text), 240),
    "span": format_span,
    "ago": lambda moment: "just now" if (age := time.time() - moment) < 120 else f"{format_span(age)} ago",
    "iso": format_time,
    "label": lambda path: label_of(Path(path)),
    "plural": plural,
    "thousands": "{:,}".format,
}


def render(template: str, status: int = 200, **facts: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(facts), status)


class Pages:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def queue(self, request: Request) -> Response:
        repo_list, now, query = self._context.repo_list(), time.time(), request.query_params
        problems = list(repo_list.problems)
        everything, search = self._context.rows(problems), query.get("q", "").strip()
        wanted = search.casefold()
        rows = everything
        if search:
            rows = [each for each in rows if wanted in f"{each.message} {each.label} {each.error_id}".casefold()]
        page = int(number) if (number := query.get("page", "")[:6]).isdecimal() and int(number) else 1
        with self._context.ledger() as ledger:
            runs, usd = ledger.budget.spent("agent", now)
        return render(
            "queue.html",
            sections=page_data.sections(rows, only=query.get("show", ""), page=page),
            totals=page_data.totals(everything, now) | {"runs": runs, "usd": usd},
            search=search,
            only=query.get("show", ""),
            page=page,
            link=lambda **keys: "/?" + urlencode({key: value for key, value in {"q": search, **keys}.items() if value}),
            repos=len(repo_list.repos),
            has_daemon=bool(live_daemons(repo_list.setup.state)),
            paused=sum(map(repo_list.setup.is_paused, repo_list.repos)),
            problems=problems,
        )

    def report(self, request: Request, refused: str = "") -> Response:
        found = self._context.find(request.path_params["key"])
        with self._context.ledger() as ledger:
            details, log = details_of(found, ledger), list(attempt_lines(found, ledger, follow=False))
            has_landed = fix_of(found, ledger) is not None
        diff, is_finished = (details["diff"] or "").splitlines(), found.filed.report.status.finished
        return render(
            "report.html",
            409 if refused else 200,
            report=details,
            proof=proof_in_words(details),
            outputs=before_and_after(log),
            diff=[line[:1000] for line in diff[:_DIFF_LINES]],
            diff_left=max(len(diff) - _DIFF_LINES, 0),
            log="\n".join(line[:1000] for line in log[-_LOG_LINES:]),
            log_left=max(len(log) - _LOG_LINES, 0),
            is_finished=is_finished,
            actions={"retry": is_finished, "cancel": not is_finished, "undo": has_landed},
            form_key=self._context.credentials().form_key,
            done=_DONE.get(request.query_params.get("did", ""), ""),
            refused=refused,
        )

    async def act(self, request: Request) -> Response:
        form = parse_qs((await read_body(request, 4096)).decode("ascii", "replace"))
        form_key = form.get("key", [""])[0]
        if not request.state.has_token and not is_same_secret(form_key, self._context.credentials().form_key):
            raise HTTPException(403, "that form is not one of ours, or is out of date; reload the page")
        return await run_in_threadpool(self._act, request)

    def _act(self, request: Request) -> Response:
        if (name := request.path_params["action"]) not in _ACTIONS:
            raise HTTPException(404, f"there is no such action; use one of {', '.join(_ACTIONS)}")
        found = self._context.find(request.path_params["key"])
        try:
            with self._context.ledger() as ledger:
                _ACTIONS[name](found, ledger)
        except ResolverdError as error:
            return self.report(request, str(error))
        return RedirectResponse(f"/r/{found.key}?did={name}", 303)
