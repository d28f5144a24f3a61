"""The numbers behind the trends page's drawings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from resolverd.util.times import DAY, format_time


@dataclass(frozen=True, slots=True)
class Columns:
    # Every day, with or without reports, so that a gap shows as one.
    days: list[tuple[str, int]]
    top: int


def by_day(counts: Mapping[str, int], days: int, now: float) -> Columns:
    names = [format_time(now - back * DAY)[:10] for back in reversed(range(days))]
    most = max((counts.get(name, 0) for name in names), default=0)
    step = 2 * 10 ** max(len(str(most)) - 2, 0)
    return Columns([(name, counts.get(name, 0)) for name in names], max(math.ceil(most / step), 1) * step)
