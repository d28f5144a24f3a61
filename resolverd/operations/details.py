"""A report as `--json` and the web page give it. It is redacted, since output gets pasted and mailed."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

from resolverd.errors import DamagedError, ResolverdError
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.workers.records import job_status
from resolverd.operations.find import FoundReport, claim_on
from resolverd.operations.timeline import timeline
from resolverd.redact import redact
from resolverd.reports import outcome
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Report, Status
from resolverd.state.ledger.attempts import AttemptRow
from resolverd.state.ledger.events import Event, outcome_in
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import format_time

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
    entry, events = ledger.history.of(found.key), _events(found, ledger, attempts)
    running_at = time.time() if any(each.result is None for each in attempts) and _is_claimed(found) else None
    links = ("fingerprint", "duplicate_of", "regression_of", "regressed_by")
    return {
        **summary_of(found),
        **{key: entry and getattr(entry, key) for key in links},
        "stack_trace": redact(report.trace),
        "resolution_notes": redact(report.notes),
        "reporter_notes": redact(outcome.reporter_notes(report)) if report.resolver else "",
        "timeline": timeline(entry.filed_at if entry else found.filed.filed_at, attempts, events, running_at),
        "evidence": _evidence(records) if "proof" in report.resolver else None,
        "diff": records.diff(),
        "is_taken_back": _is_taken_back(found, records, attempts, events),
        "doubts": _doubts(report),
        "worker": _worker(found, ledger, attempts),
        "attempts": [
            {
                "playbook": each.playbook,
                "started_at": format_time(each.started_at),
                "seconds": None if each.ended_at is None else round(each.ended_at - each.started_at, 3),
                "result": each.result or ("running" if running_at else "interrupted"),
                "reason": each.reason,
                "sandbox": each.sandbox,
                "worker": each.worker,
                "detail": each.detail or "",
                "log": str(each.log),
            }
            for each in attempts
        ],
    }


def sandboxes_in_words(details: dict[str, Any]) -> str:
    """Names the sandbox of the report's attempts, or each of them if they differ. Empty if none could have had one."""
    return ", then ".join(dict.fromkeys(each["sandbox"] for each in details["attempts"] if each["sandbox"]))


def proof_in_words(details: dict[str, Any]) -> str:
    return str(details["evidence"] or _PROOF_MEANINGS.get(details["proof"], ""))


def _evidence(records: FixStore) -> str | None:
    try:
        return fix.how if (fix := records.fix()) else None
    except DamagedError as error:  # The rest of the report is still worth showing.
        return str(error)


def _doubts(report: Report) -> list[str]:
    stored = report.resolver.get("doubts")
    return [redact(each) for each in stored if isinstance(each, str)] if isinstance(stored, list) else []


def _events(found: FoundReport, ledger: Ledger, attempts: Sequence[AttemptRow]) -> list[Event]:
    """Returns the report's events, ending with the outcome in its file if the ledger has not learnt of that yet."""
    report, events = found.filed.report, ledger.events.of(found.key)
    written_at = found.filed.file.status.st_ctime
    is_known = events and (events[-1].agrees_with(report.status, report.reason) or events[-1].at > written_at)
    if is_known or not report.status.finished:
        return events
    numbers = [*(each.number for each in attempts), *(each.after_attempt for each in events)]
    return [*events, outcome_in(report, found.key, written_at)._replace(after_attempt=max(numbers, default=0))]


def _worker(found: FoundReport, ledger: Ledger, attempts: Sequence[AttemptRow]) -> str | None:
    """Names the worker that has the report now, or else the last whose change was judged."""
    claim = claim_on(found) if found.filed.report.status is Status.IN_PROGRESS else None
    job = job_status(ledger.state, claim.record.progress.stage) if claim and claim.record else None
    return (job.worker or None) if job else next((each.worker for each in reversed(attempts) if each.worker), None)


def _is_claimed(found: FoundReport) -> bool:
    claim = claim_on(found)
    return bool(claim and claim.held)


def _is_taken_back(
    found: FoundReport, records: FixStore, attempts: Sequence[AttemptRow], events: Sequence[Event]
) -> bool:
    """Whether the report's latest fix was in the checkout, and has been taken out, by `undo` or by hand."""
    report, root = found.filed.report, found.repo.path
    proven = max((each.number for each in attempts if each.result == "proven"), default=0)
    since = [each for each in events if each.after_attempt >= proven]
    # An unproven change has replaced the diff, and a person may yet accept it.
    with contextlib.suppress(ResolverdError):
        if report.reason == Reason.UNPROVEN and records.unproven(str(report.resolver.get("playbook"))):
            return False
    decisions = [each.decision for each in since if each.decision in ("accepted", "undone")]
    if decisions[-1:] == ["undone"]:
        # A duplicate has no fix of its own, so a later answer leaves nothing of the one that was taken back.
        return records.diff() is not None or since[-1].decision == "undone"
    was_resolved = any(each.status == Status.RESOLVED and each.playbook for each in since)
    if not was_resolved or report.status is Status.RESOLVED or records.diff() is None:
        return False
    try:
        return not (records.is_landed_in(root) if records.has_landed() else records.is_merged(root))
    except (ResolverdError, OSError):  # The rest of the report is still worth showing.
        return False
