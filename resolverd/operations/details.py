"""A report as `--json` and the web page give it. It is redacted, since output gets pasted and mailed."""

import time
from collections.abc import Sequence
from typing import Any

from resolverd.errors import DamagedError
from resolverd.fixes.landing.records import FixStore
from resolverd.operations.find import FoundReport
from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.state.ledger.attempts import AttemptRow
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line
from resolverd.util.times import format_span, format_time, parse_time

_PROOF_MEANINGS = {
    "reproduced": "A command that showed the fault failed before the fix, and passed after.",
    "checked": "The checks passed, but nothing showed the fault before.",
    "none": "None: the playbook exited 0, and has no verify.",
}


def summary_of(found: FoundReport) -> dict[str, Any]:
    report = found.filed.report
    block = {key: value for key, value in report.resolver.items() if isinstance(value, str)}
    return {
        "key": found.key,
        "error_id": report.error_id,
        "repo": str(found.repo.path),
        "worktree_of": found.repo.main and str(found.repo.main),
        "file": str(found.file),
        "timestamp": format_time(found.filed.filed_at),
        "category": report.category,
        "severity": report.severity,
        "resolution_status": report.status.value,
        "error_message": redact(report.message),
        "playbook": block.get("playbook"),
        "proof": block.get("proof"),
        "reason": block.get("reason"),
    }


def details_of(found: FoundReport, ledger: Ledger) -> dict[str, Any]:
    report, attempts, records = found.filed.report, ledger.attempts.of(found.key), FixStore(ledger.state, found.key)
    entry = ledger.history.of(found.key)
    links = ("fingerprint", "duplicate_of", "regression_of", "regressed_by")
    return {
        **summary_of(found),
        **{key: entry and getattr(entry, key) for key in links},
        "stack_trace": redact(report.trace),
        "resolution_notes": redact(report.notes),
        "reporter_notes": redact(outcome.reporter_notes(report)) if report.resolver else "",
        "timeline": _timeline(found, attempts, entry.filed_at if entry else found.filed.filed_at),
        "evidence": _evidence(records) if "proof" in report.resolver else None,
        "diff": records.diff(),
        "attempts": [
            {
                "playbook": each.playbook,
                "started_at": format_time(each.started_at),
                "seconds": None if each.ended_at is None else round(each.ended_at - each.started_at, 3),
                "result": each.result or "running",
                "detail": each.detail or "",
                "log": str(each.log),
            }
            for each in attempts
        ],
    }


def proof_in_words(details: dict[str, Any]) -> str:
    return str(details["evidence"] or _PROOF_MEANINGS.get(details["proof"], ""))


def _evidence(records: FixStore) -> str | None:
    try:
        return fix.how if (fix := records.fix()) else None
    except DamagedError as error:  # The rest of the report is still worth showing.
        return str(error)


def _timeline(found: FoundReport, attempts: Sequence[AttemptRow], filed_at: float) -> list[dict[str, str]]:
    """The report's events in the order they happened, whatever the reporter's clock says."""
    report, moments = found.filed.report, [(filed_at, "filed")]
    for each in attempts:
        took = format_span((each.ended_at or time.time()) - each.started_at)
        what = f"{each.result} after {took}" if each.result else f"running for {took}"
        moments.append((each.started_at, f"{each.playbook}: {what}"))
    if report.status.finished and (at := parse_time(report.fields.get(f"{report.status}_at"))):
        by = report.fields.get("resolved_by") if report.status == "resolved" else report.reason
        moments.append((at, one_line(f"{report.status} ({by})" if by else report.status, 60)))
    return [{"at": format_time(at), "what": what} for at, what in moments]
