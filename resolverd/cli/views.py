"""A report as `--json` gives it, and as `show` prints it. Both are scrubbed, since output gets pasted and mailed."""

from collections.abc import Sequence
from textwrap import indent
from typing import Any

from resolverd import outcome
from resolverd.ledger.attempts import AttemptRow
from resolverd.operations.find import Found
from resolverd.redact import redact
from resolverd.text import one_line
from resolverd.times import format_time


def summary_of(found: Found) -> dict[str, Any]:
    report = found.filed.report
    block = {key: value for key, value in report.resolver.items() if isinstance(value, str)}
    return {
        "key": found.key,
        "error_id": report.error_id,
        "repo": str(found.repo.path),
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


def details_of(found: Found, attempts: Sequence[AttemptRow]) -> dict[str, Any]:
    report = found.filed.report
    return summary_of(found) | {
        "stack_trace": redact(report.trace),
        "resolution_notes": redact(report.notes),
        "reporter_notes": redact(outcome.reporter_notes(report)) if report.resolver else "",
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


def page_of(details: dict[str, Any]) -> str:
    labels = {"error_id": "id", "resolution_status": "status", "timestamp": "filed"}
    facts = ("error_id", "key", "resolution_status", "reason", "playbook", "proof", "severity", "category", "timestamp")
    lines = [f"{labels.get(key, key):<9} {one_line(details[key], 500)}" for key in (*facts, "file") if details[key]]
    sections = {
        "Error": details["error_message"],
        "Trace": details["stack_trace"],
        "Notes": details["resolution_notes"],
        "Reporter's notes": details["reporter_notes"],
        "Attempts": "\n".join(
            f"{each['started_at']}  {each['playbook']}: {each['result']}\n  {each['log']}"
            for each in details["attempts"]
        ),
    }
    for title, text in sections.items():
        if text.strip():
            lines += ["", title, indent(text.strip("\n"), "  ")]
    return "\n".join(lines)
