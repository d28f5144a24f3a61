"""One report's page, or what the ledger remembers of a report that is gone."""

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from resolverd.errors import ResolverdError
from resolverd.fixes.landing.records import FixStore
from resolverd.operations.check_output import before_and_after
from resolverd.operations.decisions import change_of
from resolverd.operations.details import details_of, proof_in_words, sandboxes_in_words
from resolverd.operations.error_rows import ErrorRow, Section, error_rows
from resolverd.operations.find import FoundReport, distinct_names
from resolverd.operations.logs import attempt_lines
from resolverd.redact import redact
from resolverd.reports.report import Status, short_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.web.buttons import buttons
from resolverd.web.context import WebContext
from resolverd.web.decider import Batch
from resolverd.web.diff import read_diff
from resolverd.web.pages import is_for_a_person, is_refresh, render
from resolverd.web.queue_query import QueueQuery

_LOG_LINES = 400
_KNOWN_ANSWERS = re.compile(r"^(?=Known answers?\b)", re.MULTILINE)


class ReportPage:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def page(self, request: Request) -> Response:
        context, query = self._context, QueueQuery.of(request.query_params)
        # Before the report, so that it is no older than what is said to have been done to it.
        news, under_way = context.decider.news(is_refresh=is_refresh(request)), context.decider.under_way()
        try:
            row, found, rows = context.locate(request.path_params["key"])
        except HTTPException as missing:
            return self._gone(request, missing, news)
        errors = error_rows(rows)
        error = next(each for each in errors if any(other is row for other in each.reports))
        needing = [each for each in query.matching(errors) if each.section is Section.NEEDS_YOU]
        following = _next_error(needing, error, request.query_params.get("next", ""), under_way)
        with context.ledger() as ledger:
            facts = _facts(found, ledger, has_whole_diff=request.query_params.get("diff") == "whole")
            offered = buttons(found, ledger, under_way)
        return render(
            "report.html",
            **facts,
            row=row,
            error=error,
            query=query,
            here=query.link(f"/r/{found.key}", next=following and following.lead.key),
            following=following,
            others_needing=sum(each is not error and each.lead.key not in under_way for each in needing),
            buttons=offered,
            under_way=under_way,
            form_key=context.credentials().form_key,
            news=news,
        )

    def _gone(self, request: Request, missing: HTTPException, news: Sequence[Batch]) -> Response:
        wanted = request.path_params["key"]
        with self._context.ledger() as ledger:
            begun = ledger.history.named(wanted, whole=False)
            entries = [each for each in begun if wanted in (each.key, short_key(each.key), each.error_id)]
            entry = max(entries, key=lambda each: each.filed_at, default=None)
            has_landed = entry is not None and FixStore(ledger.state, entry.key).has_landed()
        if entry is None and not is_for_a_person(request):
            raise missing
        repo, watched = os.fsdecode(entry.repo) if entry else "", set(map(str, self._context.repo_list().repos))
        return render(
            "gone.html",
            200 if entry else 404,
            entry=entry,
            label=distinct_names({repo, *watched}, 200)[repo] if entry else "",
            is_watched=repo in watched,
            notes=_parts_of(redact(entry.notes or ""), is_for_reporter=bool(entry.next_step)) if entry else None,
            has_landed=has_landed,
            here=f"/r/{quote(wanted)}",
            news=news,
        )


def _next_error(needing: Sequence[ErrorRow], own: ErrorRow, promised: str, busy: Collection[str]) -> ErrorRow | None:
    """The error after this one. Once this one is decided and off the list, the one that was after it."""
    places = {row.key: at for at, each in enumerate(needing) for row in each.reports}
    start = places.get(own.lead.key, places.get(promised, 0))
    in_turn = [*needing[start:], *needing[:start]]
    return next((each for each in in_turn if each is not own and each.lead.key not in busy), None)


def _facts(found: FoundReport, ledger: Ledger, *, has_whole_diff: bool) -> dict[str, Any]:
    report, details = found.filed.report, details_of(found, ledger)
    log = list(attempt_lines(found, ledger, follow=False))
    diff, doubts, fix = details["diff"], details["doubts"], None
    with contextlib.suppress(ResolverdError):  # The buttons say what is damaged.
        store, fix = change_of(found, ledger)
        if fix:  # It may be its leader's, which is what Accept would land.
            diff, doubts = store.diff(), fix.doubts
    return {
        "report": details,
        "doubts": doubts,
        "notes": _parts_of(details["resolution_notes"], is_for_reporter="next_step" in report.resolver),
        "proof": proof_in_words(details),
        "sandbox": sandboxes_in_words(details),
        "outputs": before_and_after(log),
        # A pass in the log says nothing of the present, unless the report still rests on it.
        "pass_holds": not details["is_taken_back"] and (bool(fix) or report.status is not Status.FAILED),
        "diff": read_diff(diff or "", whole=has_whole_diff),
        "log": list(enumerate(log))[-_LOG_LINES:],
    }


def _parts_of(notes: str, *, is_for_reporter: bool) -> dict[str, str]:
    """Sets apart what a person need not read: the opening, which tells the reporter what to do, and known answers."""
    opening, _, rest = notes.partition("\n") if is_for_reporter else ("", "", notes)
    account, *answers = _KNOWN_ANSWERS.split(rest, maxsplit=1)
    return {"opening": opening, "account": account.strip(), "known_answers": "".join(answers)}
