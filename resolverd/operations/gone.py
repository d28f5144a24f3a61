"""Reports whose files were pruned or deleted. The ledger remembers them, and `analyze` counts them."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from resolverd.config.repos import Setup
from resolverd.errors import UsageError
from resolverd.fixes.landing.records import FixStore
from resolverd.operations.advice import Advice
from resolverd.operations.find import (
    AmbiguousError,
    FoundReport,
    ReportList,
    find_report,
    follow_moves,
    names_of,
)
from resolverd.operations.timeline import timeline
from resolverd.redact import redact
from resolverd.reports.report import short_key
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line
from resolverd.util.times import format_time

_MAX_CANDIDATES = 20
_GONE = Advice("gone", "Its file was pruned or deleted. This is what the ledger remembers of it.", "", "")


def find_any(setup: Setup, ledger: Ledger, wanted: str) -> FoundReport | HistoryEntry:
    """Like `find_report`, with the ledger's entry for one that is gone. A whole name beats the start of one."""
    remembered = _named(setup, ledger, wanted) if wanted.strip() else []
    try:
        follow_moves(setup, ledger)
        found = find_report(setup, wanted)
    except AmbiguousError:
        raise
    except UsageError:  # That includes there being no repo left to look in.
        if remembered:
            return _only(wanted, remembered)
        raise
    whole = [each for each in remembered if wanted in (each.error_id, each.key, short_key(each.key))]
    return _only(wanted, whole) if whole and wanted not in names_of(found) else found


def gone_reports(setup: Setup, ledger: Ledger, there: ReportList) -> list[HistoryEntry]:
    """Returns those that the ledger has besides the reports that are `there`, the newest first."""
    keys = {found.key for found in there.found}
    return _asked_for(
        setup, [each for each in ledger.history.select("1 ORDER BY filed_at DESC") if each.key not in keys]
    )


def summary_of_gone(entry: HistoryEntry) -> dict[str, Any]:
    """Has the keys of `summary_of`. The ledger keeps no severity, and only the start of the message."""
    return {
        "key": entry.key,
        "error_id": entry.error_id,
        "repo": os.fsdecode(entry.repo),
        "worktree_of": os.fsdecode(entry.worktree_of) if entry.worktree_of else None,
        "file": None,
        "timestamp": format_time(entry.filed_at),
        "category": entry.category,
        "severity": None,
        "resolution_status": entry.status,
        "error_message": redact(entry.message),
        **{key: getattr(entry, key) for key in ("playbook", "proof", "reason")},
    }


def details_of_gone(entry: HistoryEntry, ledger: Ledger) -> dict[str, Any]:
    attempts, events = ledger.attempts.of(entry.key), ledger.events.of(entry.key)
    links = ("fingerprint", "duplicate_of", "regression_of", "regressed_by")
    return {
        **summary_of_gone(entry),
        **{key: getattr(entry, key) for key in links},
        "headline": entry.headline or one_line(redact(entry.message), 240),
        "advice": asdict(_GONE),
        "stack_trace": "",
        "resolution_notes": redact(entry.notes or ""),
        "reporter_notes": "",
        "timeline": timeline(entry.filed_at, attempts, events, None),
        "evidence": None,
        "diff": FixStore(ledger.state, entry.key).diff(),
        "is_taken_back": any(each.decision == "undone" for each in events[-1:]),
        "doubts": [],
        "worker": next((each.worker for each in reversed(attempts) if each.worker), None),
        "attempts": [
            {"playbook": each.playbook, "result": each.result, "sandbox": each.sandbox, "log": str(each.log)}
            for each in attempts
        ],
    }


def _named(setup: Setup, ledger: Ledger, wanted: str) -> list[HistoryEntry]:
    named = (_asked_for(setup, ledger.history.named(wanted, whole=whole)) for whole in (True, False))
    return next(filter(None, named), [])


def _asked_for(setup: Setup, entries: list[HistoryEntry]) -> list[HistoryEntry]:
    repos = setup.listings() if setup.arguments else None
    return [each for each in entries if repos is None or Path(os.fsdecode(each.repo)) in repos]


def _only(wanted: str, entries: list[HistoryEntry]) -> HistoryEntry:
    if len(entries) == 1:
        return entries[0]
    error = UsageError(f"{one_line(wanted)!r} fits {len(entries)} reports that are gone; name one by its key:")
    error.details = [
        f"{each.key}  {one_line(each.error_id, 40)}  {one_line(os.fsdecode(each.repo))}"
        for each in entries[:_MAX_CANDIDATES]
    ]
    raise error
