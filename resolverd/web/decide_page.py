"""Where the buttons post, and the page that says what a decision on several errors would cover."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from urllib.parse import parse_qsl, quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from resolverd.operations.decisions import ACTIONS
from resolverd.operations.error_rows import ErrorRow, Section, error_rows
from resolverd.reports.outcome import Reason
from resolverd.reports.report import MAX_BYTES
from resolverd.web.buttons import buttons
from resolverd.web.context import WebContext
from resolverd.web.credentials import is_same_secret
from resolverd.web.intake import read_body
from resolverd.web.pages import is_for_a_person, render
from resolverd.web.queue_query import QueueQuery, count_reports

# What takes longer goes on while the page shows that it does.
_WAIT_SECONDS = 1.5
# A sweep of all that match neither loses a proven fix nor lands an unproven change, unless the filter asks for those.
_SPARED = {"accept": Reason.UNPROVEN, "dismiss": Reason.AWAITING_REVIEW, "retry": Reason.AWAITING_REVIEW}
_WHY_SPARED = {
    Reason.UNPROVEN: "its change is unproven; tick it by itself, or filter by that reason",
    Reason.AWAITING_REVIEW: "it has a proven fix; tick it by itself, or filter by that reason",
}

Form = ImmutableMultiDict[str, str]


class DecidePage:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def page(self, request: Request) -> Response:
        """Changes nothing. Its form names each error, so that what is filed meanwhile is not decided unseen."""
        given, context = request.query_params, self._context
        action, query = _known(given.get("do", "")), QueueQuery.of(given)
        errors, under_way = error_rows(context.rows()), context.decider.under_way()
        spared = None
        if "all" in given:
            chosen = [each for each in query.matching(errors) if each.section is Section.NEEDS_YOU]
            spared = None if _SPARED.get(action) in query.chosen["reason"] else _SPARED.get(action)
        else:
            chosen = _named(errors, given.getlist("error"))
        with context.ledger() as ledger:
            judged = [
                (each, _WHY_SPARED[spared])
                if spared and each.lead.reason == spared
                else (each, buttons(context.read(each.lead), ledger, under_way)[action].obstacle)
                for each in chosen
            ]
        covered = [error for error, obstacle in judged if not obstacle]
        return render(
            "decide.html",
            action=action,
            errors=covered,
            reports=count_reports(covered),
            left_out=[(error, obstacle) for error, obstacle in judged if obstacle],
            here=query.link(show=query.only),
            form_key=context.credentials().form_key,
        )

    async def decide_several(self, request: Request) -> Response:
        form = await self._form(request)
        return await run_in_threadpool(self._decide_several, request, form)

    async def decide_one(self, request: Request) -> Response:
        form = await self._form(request)
        return await run_in_threadpool(self._decide_one, request, form)

    async def back_to_report(self, request: Request) -> Response:
        """A button's address, which a browser's history may hold."""
        if not is_for_a_person(request):
            raise HTTPException(405, headers={"Allow": "POST"})
        return RedirectResponse(_report_address(request), 303)

    async def _form(self, request: Request) -> Form:
        form = Form(parse_qsl((await read_body(request, MAX_BYTES)).decode("ascii", "replace")))
        is_ours = is_same_secret(form.get("key", ""), self._context.credentials().form_key)
        if not request.state.has_token and not is_ours:
            raise HTTPException(403, "that form is not one of ours, or is out of date; reload the page")
        return form

    def _decide_several(self, request: Request, form: Form) -> Response:
        errors = _named(error_rows(self._context.rows()), form.getlist("error"))
        return self._decide(request, form, _known(form.get("do", "")), errors, "/")

    def _decide_one(self, request: Request, form: Form) -> Response:
        action = _known(request.path_params["action"])
        try:
            row, _, rows = self._context.locate(request.path_params["key"])
        except HTTPException:
            if not is_for_a_person(request):
                raise
            return _sent_back(form, _report_address(request))  # That page says that it is gone.
        return self._decide(request, form, action, _named(error_rows(rows), [row.key]), f"/r/{row.key}")

    def _decide(self, request: Request, form: Form, action: str, errors: Sequence[ErrorRow], back: str) -> Response:
        if not errors:
            raise HTTPException(404, "those reports are no longer there, so nothing was decided")
        batch = self._context.decider.start(action, errors, form.get("reason", "").strip())
        # A program is told the result by the status, however long that takes.
        is_program = not is_for_a_person(request)
        batch.ended.wait(None if is_program else _WAIT_SECONDS)
        if is_program and batch.refusals:
            raise HTTPException(409, batch.refusals[0].message)
        return _sent_back(form, back)


def _known(action: str) -> str:
    if action not in ACTIONS:
        raise HTTPException(404, f"there is no such action; use one of {', '.join(ACTIONS)}")
    return action


def _named(errors: Sequence[ErrorRow], keys: Collection[str]) -> list[ErrorRow]:
    """The errors with one of these reports, each led by that report, which is the one that the person saw."""
    wanted = set(keys)
    return [
        replace(error, reports=sorted(error.reports, key=lambda row: row.key not in wanted))
        for error in errors
        if any(row.key in wanted for row in error.reports)
    ]


def _report_address(request: Request) -> str:
    return f"/r/{quote(request.path_params['key'], safe='')}"


def _sent_back(form: Form, otherwise: str) -> Response:
    given = form.get("back", "")
    return RedirectResponse(given if given == "/" or given.startswith(("/?", "/r/")) else otherwise, 303)
