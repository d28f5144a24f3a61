"""The trends page: what `analyze` finds, over a period."""

import math
import time
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response

from resolverd.operations.analyze import analyze
from resolverd.util.times import DAY, format_time
from resolverd.web.context import WebContext
from resolverd.web.pages import render

_PERIODS = (7, 30, 90)


class Trends:
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def page(self, request: Request) -> Response:
        days = next((each for each in _PERIODS if str(each) == request.query_params.get("days")), 30)
        now = time.time()
        since = (now // DAY - days + 1) * DAY
        with self._context.ledger() as ledger:
            facts = analyze(self._context.repo_list().setup, ledger, since, self._context.rows())
        columns, top = daily_chart(facts["by_day"], days, now)
        return render("trends.html", facts=facts, days=days, periods=_PERIODS, columns=columns, top=top)


def daily_chart(counts: Mapping[str, int], days: int, now: float) -> tuple[list[tuple[str, int]], int]:
    """Each day with its count, even if that is 0, and a round number for the top of the scale."""
    names = [format_time(now - back * DAY)[:10] for back in reversed(range(days))]
    most = max((counts.get(name, 0) for name in names), default=0)
    step = 2 * 10 ** max(len(str(most)) - 2, 0)
    return [(name, counts.get(name, 0)) for name in names], max(math.ceil(most / step), 1) * step
