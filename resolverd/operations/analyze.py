"""What keeps going wrong, and how well it is being answered."""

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
from resolverd.reports.policy import WAITER_SECONDS
from resolverd.reports.report import Status, report_key
from resolverd.state.known_answers import index_archives, learn
from resolverd.state.ledger.history import HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import format_time


def find_answers(setup: Setup, text: str, limit: int) -> list[dict[str, Any]]:
    with open_ledger(setup) as ledger:
        catch_up(setup, ledger, [])
        found = ledger.answers.find(text, limit=limit)
    return [
        {
            "key": each.entry.key,
            "error_id": each.entry.error_id,
            "repo": os.fsdecode(each.entry.repo),
            "error_message": each.entry.message,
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


def catch_up(setup: Setup, ledger: Ledger, problems: list[str], seen: Sequence[ReportRow] = ()) -> set[str]:
    """Learn what is in the folders now, so that a question is answered with the daemon down.

    Returns the keys of those that stand failed. What has just been `seen` to fail, and is on record, is not read again.
    """
    met = ledger.history.select("status IS NOT 'resolved'") if seen else []
    failed = {line.key for line in seen if line.status is Status.FAILED and not line.path.startswith(f"{RESOLVED}/")}
    settled = failed.intersection(each.key for each in met)
    for repo, folder in each_folder(setup, listings_to_read(setup, required=False), problems):
        index_archives([repo], ledger.history)
        known = {line.path for line in seen if line.key in settled and line.repo == repo.path}
        paths = [path for path in open_paths(folder) if repo.trusted and path not in known]
        for filed in filter(None, (read_if_report(folder, path) for path in paths)):
            key = report_key(repo.path, filed.report.digest)
            if filed.report.status is Status.FAILED:
                failed.add(key)
            if filed.report.status is Status.RESOLVED:
                learn(repo, filed, ledger.history)
            elif not ledger.history.of(key):
                # Once it has been rewritten, its file no longer shows when it came.
                arrived_at = filed.arrived_at if filed.report.status is Status.PENDING else None
                ledger.history.record_seen(repo.path, filed.report, arrived_at, filed.filed_at)
    return failed


def analyze(setup: Setup, ledger: Ledger, since: float, seen: Sequence[ReportRow] = ()) -> dict[str, Any]:
    problems: list[str] = []
    failed = catch_up(setup, ledger, problems, seen)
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
        "regressions": [_brief(each) | {"regression_of": each.regression_of} for each in entries if each.regression_of],
        "playbooks": _playbooks(row for row in ledger.attempts.results() if row[0] in keys),
        "time_to_answer": _time_to_answer(entries),
        "spend": _spend(row for row in ledger.budget.runs() if row[0] in keys),
        "problems": problems,
    }


def _count(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(values).most_common())


def _brief(entry: HistoryEntry) -> dict[str, Any]:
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
        _brief(group[-1])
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
        # Declining is no failure: the fault was not the playbook's to mend.
        | {"success_rate": round(count["done"] / tried, 3) if (tried := count["done"] + count["failed"]) else None}
        for name, count in sorted(counts.items())
        if name != "undo"
    ]


def _time_to_answer(entries: list[HistoryEntry]) -> dict[str, float | None]:
    """Only where both times are by our own clock."""
    waits = sorted(
        max(each.answered_at - each.first_seen, 0) for each in entries if each.first_seen and each.answered_at
    )
    return {
        "answered": len(waits),
        "median_seconds": round(statistics.median(waits), 2) if waits else None,
        "p90_seconds": round(waits[len(waits) * 9 // 10], 2) if waits else None,
        "share_within_300s": round(sum(wait <= WAITER_SECONDS for wait in waits) / len(waits), 3) if waits else None,
    }


def _spend(runs: Iterable[tuple[str, str, float | None]]) -> dict[str, float]:
    rows = list(runs)
    kinds = Counter(kind for _, kind, _ in rows)
    return {
        "agent_runs": kinds["agent"],
        "hook_runs": kinds["hook"],
        "usd": round(sum(usd or 0 for *_, usd in rows), 4),
    }
