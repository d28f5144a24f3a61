"""GET /metrics. Pruning takes reports and attempts away, so those are gauges."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from resolverd.config.playbook import FIXER_KINDS
from resolverd.state.daemons import live_daemons
from resolverd.util.text import one_line
from resolverd.web.context import WebContext


class Metrics(Collector):
    def __init__(self, desk: WebContext) -> None:
        self._desk = desk

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        desk, now, problems = self._desk, time.time(), list(self._desk.view().problems)
        lines = desk.lines(problems)
        with desk.ledger() as ledger:
            attempts = Counter(row[1:] for row in ledger.attempts.results())
            spent = {kind: ledger.budget.spent(kind, now) for kind in FIXER_KINDS}
        reports = Counter((line.repo.name, line.status.value, line.severity) for line in lines)
        oldest = max((now - line.filed_at for line in lines if not line.status.finished), default=0)
        yield _gauge("daemons", "Daemons that are running.", {(): len(live_daemons(desk.loaded().state))})
        yield _gauge("problems", "Repos and reports that cannot be read.", {(): len(problems)})
        yield _gauge("reports", "Reports on disk.", reports, "repo", "status", "severity")
        yield _gauge("oldest_open_report_seconds", "The age of the oldest unfinished report.", {(): max(oldest, 0)})
        yield _gauge("attempts", "Attempts in the ledger.", attempts, "playbook", "result")
        yield _gauge(
            "runs_24h", "Paid runs in the last day.", {(kind,): runs for kind, (runs, _) in spent.items()}, "fixer"
        )
        yield _gauge(
            "usd_24h", "Reported spend in the last day.", {(kind,): usd for kind, (_, usd) in spent.items()}, "fixer"
        )
        answered = CounterMetricFamily("resolverd_intake_requests", "Answers to POST /report.", labels=["code"])
        for code, count in sorted(desk.intake_codes.items()):
            answered.add_metric([str(code)], count)
        yield answered


def _gauge(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    gauge = GaugeMetricFamily(f"resolverd_{name}", about, labels=labels)
    for key, value in sorted(values.items()):
        gauge.add_metric(list(map(one_line, key)), value)
    return gauge
