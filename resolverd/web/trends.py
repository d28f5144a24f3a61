"""The trends page: what `analyze` finds, over a period."""

import math
import time
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response

from resolverd.operations.analyze import analyze, spend_in_words
from resolverd.operations.figures import percent, share
from resolverd.util.times import DAY, format_time
from resolverd.web.context import WebContext
from resolverd.web.pages import render

_PERIODS = (7, 30, 90)
# Rows of a list, until it is asked for whole with `?all=NAME`.
_PREVIEW_SIZE = 8


class Trends:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def page(self, request: Request) -> Response:
        days = next((each for each in _PERIODS if str(each) == request.query_params.get("days")), 30)
        now, repo_list = time.time(), self._context.repo_list()
        since = (now // DAY - days + 1) * DAY
        with self._context.ledger() as ledger:
            facts = analyze(ledger, repo_list.repos.values(), self._context.index, since, now)
        columns, top = daily_chart(facts["by_day"], days, now)
        return render(
            "trends.html",
            facts=facts,
            problems=[*repo_list.problems, *facts["problems"]],
            resolved=share(facts["by_status"].get("resolved", 0), facts["reports"]),
            spend=spend_in_words(facts["spend"]),
            percent=percent,
            days=days,
            periods=_PERIODS,
            columns=columns,
            top=top,
            preview_size=_PREVIEW_SIZE,
            whole=request.query_params.get("all"),
        )


def daily_chart(counts: Mapping[str, int], days: int, now: float) -> tuple[list[tuple[str, int]], int]:
    """Each day with its count, even if that is 0, and a round number for the top of the scale."""
    names = [format_time(now - back * DAY)[:10] for back in reversed(range(days))]
    most = max((counts.get(name, 0) for name in names), default=0)
    step = 2 * 10 ** max(len(str(most)) - 2, 0)
    return [(name, counts.get(name, 0)) for name in names], max(math.ceil(most / step), 1) * step
