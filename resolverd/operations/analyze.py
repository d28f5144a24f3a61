"""Sums up which errors recur, how well they are resolved, and what that costs and saves."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from resolverd.config.repos import Repo
from resolverd.operations import figures
from resolverd.operations.find import distinct_names
from resolverd.operations.past_reports import PastReport, past_reports
from resolverd.operations.report_index import ReportIndex
from resolverd.resolver.moves import follow_move
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import plural
from resolverd.util.times import DAY, format_time


class SpendInWords(NamedTuple):
    # Such as "$1.20", "$1.20 or more" and "unknown".
    amount: str
    # Such as "3 runs, 1 with no price".
    runs: str


def analyze(ledger: Ledger, repos: Collection[Repo], index: ReportIndex, since: float, now: float) -> dict[str, Any]:
    """Every figure is of the reports filed in those repos since then, whether or not they have been pruned."""
    problems: list[str] = []
    for repo in repos:
        follow_move(repo, ledger, at_work=False)
    known = past_reports(ledger, repos, index.rows(repos, problems), since)
    # One that was deleted unfinished is not open, but the work on it was still done and paid for.
    reports = [each for each in known if each.status]
    fixers = {playbook.name for repo in repos for playbook in repo.playbooks if playbook.fixer}
    by_repo = _count(each.repo for each in reports)
    names = distinct_names({*by_repo, *(str(repo.path) for repo in repos)}, 200)
    return {
        "since": format_time(since) if since else None,
        "reports": len(reports),
        "pruned": sum(each.row is None for each in reports),
        "by_status": _count(each.status for each in reports),
        "by_reason": _count(each.reason for each in reports),
        "by_day": dict(sorted(_count(_day_of(each, now) for each in reports).items())),
        "by_category": _count(each.entry.category for each in reports),
        "by_repo": by_repo,
        "repo_names": {path: names[path] for path in by_repo},
        "recurring": _recurring(reports),
        "regressions": [
            _identity(each) | {"regression_of": earlier} for each in reports if (earlier := each.entry.regression_of)
        ],
        "playbooks": figures.playbook_scores(known),
        "time_to_answer": figures.time_to_answer(reports),
        "spend": figures.spend(run for each in known for run in each.runs),
        "saved": figures.savings(reports, fixers),
        "problems": problems,
    }


def days_spend(ledger: Ledger, now: float) -> SpendInWords:
    """What the hook and the agent have cost in the last 24 hours, over all repos, as their caps count."""
    return spend_in_words(figures.spend((kind, usd) for _, kind, usd in ledger.budget.runs(since=now - DAY)))


def spend_in_words(spent: dict[str, Any]) -> SpendInWords:
    unpriced = f", {spent['unpriced_runs']} with no price" if spent["unpriced_runs"] else ""
    return SpendInWords(figures.amount_in_words(spent), plural(spent["runs"], "run") + unpriced)


def _count(values: Iterable[str | None]) -> dict[str, int]:
    return dict(Counter(each for each in values if each is not None).most_common())


def _day_of(report: PastReport, now: float) -> str:
    """A reporter's clock may be ahead, and a day that has not come is on no chart."""
    filed_at = report.entry.filed_at
    return format_time(filed_at if filed_at <= now else min(report.entry.first_seen or now, now))[:10]


def _identity(report: PastReport) -> dict[str, Any]:
    return {
        "key": report.entry.key,
        "error_id": report.entry.error_id,
        "repo": report.repo,
        "error_message": report.entry.message,
        "headline": report.headline,
        "is_pruned": report.row is None,
    }


def _recurring(reports: Sequence[PastReport]) -> list[dict[str, Any]]:
    """Each error is named by its latest report that can still be opened, if any can."""
    groups: dict[tuple[str, str], list[PastReport]] = {}
    for report in reports:
        groups.setdefault((report.repo, report.entry.fingerprint), []).append(report)
    return [
        _identity(next((each for each in reversed(group) if each.row), group[-1]))
        | {"count": len(group), "fingerprint": fingerprint, "error_ids": [each.entry.error_id for each in group[-20:]]}
        for (_, fingerprint), group in sorted(groups.items(), key=lambda item: -len(item[1]))
        if len(group) > 1
    ]
