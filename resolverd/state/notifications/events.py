"""Turns outcomes and paused fixers into notifications in the outbox."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from resolverd import log
from resolverd.config.file import NotifyTarget
from resolverd.errors import ResolverdError, explain
from resolverd.redact import redact
from resolverd.reports.outcome import UNTRIED, Outcome
from resolverd.reports.report import Report, short_key
from resolverd.state.ledger.outbox import Outbox
from resolverd.util.text import one_line, printable
from resolverd.util.worktrees import label_of

_LONGEST_BODY = 3000


class OutboxWriter:
    def __init__(self, targets: Sequence[NotifyTarget], outbox: Outbox) -> None:
        self._targets, self._outbox = targets, outbox

    def finished(self, repo: Path, key: str, report: Report, outcome: Outcome) -> None:
        if not self._targets or outcome.duplicate_of:
            return
        error = one_line(redact(report.message))
        message = {
            "title": f"resolverd: {outcome.status} in {one_line(label_of(repo))}: {one_line(error, 80)}",
            "body": f"{error}\n\n{printable(outcome.notes.text)[:_LONGEST_BODY]}\n\nresolverd show {short_key(key)}",
            "repo": str(repo),
            "key": key,
            "error_id": one_line(redact(report.error_id)),
            "severity": report.severity,
            "reason": outcome.reason or "",
        }
        # An untried report is retried automatically, and only its first failure for each reason is sent.
        self._put(outcome.status, f"{key} {outcome.reason if outcome.reason in UNTRIED else time.time()}", message)
        if outcome.regression_of:
            title = f"resolverd: regressed in {one_line(label_of(repo))}: {one_line(error, 80)}"
            self._put("regressed", f"{key} regressed", message | {"title": title})

    def paused(self, fixer: str, why: str) -> None:
        message = {"title": f"resolverd: the {fixer} is paused", "body": why}
        self._put("agent-paused", f"{fixer} {time.time()}", message)

    def _put(self, event: str, once_per: str, message: Mapping[str, str]) -> None:
        for target in self._targets:
            try:
                if event in target.events:
                    self._outbox.put(target.identity, once_per, {"event": str(event), **message}, time.time())
            except (ResolverdError, OSError) as error:
                log.warning("notification-lost", error=explain(error, "the outbox"))
