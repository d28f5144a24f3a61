"""The Prometheus metrics of GET /metrics. Pruning takes reports and attempts away, so those are gauges."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from resolverd.config.playbook import FIXER_KINDS
from resolverd.state.daemons import live_daemons
from resolverd.util.text import one_line
from resolverd.util.worktrees import repo_name
from resolverd.web.context import WebContext


class Metrics(Collector):
    def __init__(self, context: WebContext) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        context, now, problems = self._context, time.time(), list(self._context.repo_list().problems)
        rows = context.rows(problems)
        with context.ledger() as ledger:
            attempts = Counter(each[1:] for each in ledger.attempts.results())
            spent = {kind: ledger.budget.spent(kind, now) for kind in FIXER_KINDS}
        # A worktree counts with its repo, or each would leave series of its own behind.
        names = {path: repo_name(path) for path in {row.repo for row in rows}}
        reports = Counter((names[row.repo], row.status.value, row.severity) for row in rows)
        oldest = max((now - row.filed_at for row in rows if not row.status.finished), default=0)
        daemons = live_daemons(context.setup().state)
        runs = {(kind,): count for kind, (count, _) in spent.items()}
        usd = {(kind,): amount for kind, (_, amount) in spent.items()}
        yield _gauge("daemons", "Daemons that are running.", {(): len(daemons)})
        yield _gauge("problems", "Repos and reports that cannot be read.", {(): len(problems)})
        yield _gauge("reports", "Reports on disk.", reports, "repo", "status", "severity")
        yield _gauge("oldest_open_report_seconds", "The age of the oldest unfinished report.", {(): max(oldest, 0)})
        yield _gauge("attempts", "Attempts in the ledger.", attempts, "playbook", "result")
        yield _gauge("runs_24h", "Paid runs in the last day.", runs, "fixer")
        yield _gauge("usd_24h", "Reported spend in the last day.", usd, "fixer")
        answered = CounterMetricFamily("resolverd_intake_requests", "Answers to POST /report.", labels=["code"])
        for code, count in sorted(context.intake_codes.items()):
            answered.add_metric([str(code)], count)
        yield answered


def _gauge(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    gauge = GaugeMetricFamily(f"resolverd_{name}", about, labels=labels)
    for key, value in sorted(values.items()):
        gauge.add_metric(list(map(one_line, key)), value)
    return gauge
