"""Searches the known answers, and sums up which errors recur and how well they are resolved."""

import os
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from resolverd.config.repos import Setup
from resolverd.operations.find import each_folder, listings_to_read, open_ledger
from resolverd.operations.report_index import ReportRow
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.read import open_paths, read_if_report
from resolverd.reports.policy import REPORTER_SECONDS
from resolverd.reports.report import Status, report_key
from resolverd.state.known_answers import index_archives, learn
from resolverd.state.ledger.answers import Answer
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import format_time


def find_answers(setup: Setup, text: str, limit: int) -> list[dict[str, Any]]:
    with open_ledger(setup) as ledger:
        _update_history(setup, ledger, [])
        named = ledger.history.of(text)
        found = ledger.answers.find(text, limit=limit)
        found = [Answer(named, "same error", 1)] if named and named.status else found
    return [
        {
            **_identity(each.entry),
            "resolution_notes": each.entry.notes,
            "resolved_at": format_time(each.entry.finished_at or 0),
            "likeness": each.likeness,
            "label": each.label,
            "playbook": each.entry.playbook,
            "proof": each.entry.proof,
            "regressed": bool(each.entry.regressed_by),
        }
        for each in found
    ]


def _update_history(setup: Setup, ledger: Ledger, problems: list[str], seen: Sequence[ReportRow] = ()) -> set[str]:
    """Records the reports now in the folders, since the daemon may be down. Returns the keys of the failed ones.

    A report that `seen` shows as failed, and that the ledger has already, is not read again.
    """
    recorded = ledger.history.select("status IS NOT 'resolved'") if seen else []
    failed = {row.key for row in seen if row.status is Status.FAILED and not row.path.startswith(f"{RESOLVED}/")}
    known_failures = failed.intersection(each.key for each in recorded)
    for repo, folder in each_folder(setup, listings_to_read(setup, required=False), problems):
        index_archives([repo], ledger.history)
        known = {row.path for row in seen if row.key in known_failures and row.repo == repo.path}
        paths = [path for path in open_paths(folder) if repo.trusted and path not in known]
        for filed in filter(None, (read_if_report(folder, path) for path in paths)):
            key = report_key(repo.path, filed.report.digest)
            if filed.report.status is Status.FAILED:
                failed.add(key)
            if filed.report.status is Status.RESOLVED:
                learn(repo, filed, ledger.history)
            elif not ledger.history.of(key):
                # Once a report has been rewritten, its file no longer shows when it arrived.
                arrived_at = filed.arrived_at if filed.report.status is Status.PENDING else None
                ledger.history.record_seen(repo.path, filed.report, arrived_at, filed.filed_at)
    return failed


def analyze(setup: Setup, ledger: Ledger, since: float, seen: Sequence[ReportRow] = ()) -> dict[str, Any]:
    problems: list[str] = []
    failed = _update_history(setup, ledger, problems, seen)
    repos = {os.fsencode(listing.path) for listing in listings_to_read(setup)} if setup.arguments else None
    entries = [
        each
        for each in ledger.history.select("filed_at >= ? ORDER BY filed_at", since)
        if repos is None or each.repo in repos
    ]
    keys = {each.key for each in entries}
    return {
        "since": format_time(since) if since else None,
        "reports": len(entries),
        "by_status": _count(each.status or ("failed" if each.key in failed else "open") for each in entries),
        "by_day": dict(sorted(_count(format_time(each.filed_at)[:10] for each in entries).items())),
        "by_category": _count(each.category for each in entries),
        "by_repo": _count(os.fsdecode(each.repo) for each in entries),
        "recurring": _recurring(entries),
        "regressions": [
            _identity(each) | {"regression_of": each.regression_of} for each in entries if each.regression_of
        ],
        "playbooks": _playbooks(row for row in ledger.attempts.results() if row[0] in keys),
        "time_to_answer": _time_to_answer(entries),
        "spend": _spend(row for row in ledger.budget.runs() if row[0] in keys),
        "problems": problems,
    }


def _count(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(values).most_common())


def _identity(entry: HistoryEntry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "error_id": entry.error_id,
        "repo": os.fsdecode(entry.repo),
        "error_message": entry.message,
    }


def _recurring(entries: list[HistoryEntry]) -> list[dict[str, Any]]:
    groups: dict[tuple[bytes, str], list[HistoryEntry]] = {}
    for entry in entries:
        groups.setdefault((entry.repo, entry.fingerprint), []).append(entry)
    return [
        _identity(group[-1])
        | {"count": len(group), "fingerprint": error_fingerprint, "error_ids": [each.error_id for each in group[-20:]]}
        for (_, error_fingerprint), group in sorted(groups.items(), key=lambda item: -len(item[1]))
        if len(group) > 1
    ]


def _playbooks(results: Iterable[tuple[str, str, str]]) -> list[dict[str, Any]]:
    counts: dict[str, Counter[str]] = {}
    for _, playbook, result in results:
        counts.setdefault(playbook, Counter())[result] += 1
    return [
        {"name": name, **{key: count[key] for key in ("done", "failed", "declined")}}
        # Declining is no failure: the fault was not one for this playbook.
        | {"success_rate": round(count["done"] / tried, 3) if (tried := count["done"] + count["failed"]) else None}
        for name, count in sorted(counts.items())
        if name != "undo"
    ]


def _time_to_answer(entries: list[HistoryEntry]) -> dict[str, float | None]:
    """Statistics of the wait for an outcome, over the reports whose arrival and outcome our own clock timed."""
    waits = sorted(
        max(each.answered_at - each.first_seen, 0) for each in entries if each.first_seen and each.answered_at
    )
    return {
        "answered": len(waits),
        "median_seconds": round(statistics.median(waits), 2) if waits else None,
        "p90_seconds": round(waits[len(waits) * 9 // 10], 2) if waits else None,
        "share_within_300s": round(sum(wait <= REPORTER_SECONDS for wait in waits) / len(waits), 3) if waits else None,
    }


def _spend(runs: Iterable[tuple[str, str, float | None]]) -> dict[str, float]:
    rows = list(runs)
    kinds = Counter(kind for _, kind, _ in rows)
    return {
        "agent_runs": kinds["agent"],
        "hook_runs": kinds["hook"],
        "usd": round(sum(usd or 0 for *_, usd in rows), 4),
    }
