"""The queue: one row for each error, with what needs a person first."""

import time
from collections.abc import Mapping, Sequence

from starlette.requests import Request
from starlette.responses import Response

from resolverd.operations.analyze import days_spend
from resolverd.operations.error_rows import ErrorRow, Section, error_rows
from resolverd.operations.report_index import ReportRow
from resolverd.reports.report import SEVERITIES, Status
from resolverd.state.daemons import live_daemons
from resolverd.util.times import DAY
from resolverd.web.buttons import Button, buttons
from resolverd.web.context import WebContext
from resolverd.web.pages import is_refresh, render
from resolverd.web.queue_query import QueueQuery


class QueuePage:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def page(self, request: Request) -> Response:
        context, query, now = self._context, QueueQuery.of(request.query_params), time.time()
        # Before the reports, so that no row is older than what is said to have been done to it.
        news, under_way = context.decider.news(is_refresh=is_refresh(request)), context.decider.under_way()
        repo_list = context.repo_list()
        problems = list(repo_list.problems)
        rows = context.rows(problems)
        errors = error_rows(rows)
        sections = query.sections(errors)
        with context.ledger() as ledger:
            spend = days_spend(ledger, now)
            offered = {
                error.lead.key: _in_row(error, buttons(context.read(error.lead), ledger, under_way))
                for section in sections
                for error in section.errors
                if error.section not in (Section.RESOLVED, Section.CLOSED) and error.lead.key not in under_way
            }
        return render(
            "queue.html",
            query=query,
            here=query.link(show=query.only, page=query.only and query.page),
            sections=sections,
            choices=_choices(rows, query),
            totals=_totals(errors, now),
            spend=spend,
            buttons=offered,
            under_way=under_way,
            form_key=context.credentials().form_key,
            repos=len(repo_list.repos),
            notices=[each for each in context.notices() if each not in problems],
            has_daemon=bool(live_daemons(repo_list.setup.state)),
            problems=problems,
            news=news,
        )


def _in_row(error: ErrorRow, every: Mapping[str, Button]) -> list[Button]:
    """The likely decisions. The report's page has them all."""
    if error.section is not Section.NEEDS_YOU:
        return [every["cancel"]]
    return [every["retry"], every["dismiss"]] if every["reject"].obstacle else [every["accept"], every["reject"]]


def _choices(rows: Sequence[ReportRow], query: QueueQuery) -> dict[str, list[str]]:
    """What each filter offers: the values that some report has, and those in the address."""
    found = {
        "repo": sorted({row.label for row in rows}),
        "severity": SEVERITIES,
        "reason": sorted({row.reason for row in rows}),
        "playbook": sorted({row.playbook for row in rows}),
    }
    return {name: list(filter(None, dict.fromkeys([*values, *query.chosen[name]]))) for name, values in found.items()}


def _totals(errors: Sequence[ErrorRow], now: float) -> dict[str, int]:
    rows = (row for error in errors for row in error.reports)
    return {
        "needs_you": sum(error.section is Section.NEEDS_YOU for error in errors),
        "open": sum(error.section in (Section.RUNNING, Section.WAITING) for error in errors),
        "resolved": sum(row.status is Status.RESOLVED and now - row.changed_at < DAY for row in rows),
    }
