"""Ends a report together with its duplicates, which a person sees as one row and decides once."""

import contextlib
import time
from collections.abc import Callable, Iterable

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.operations.find import FoundReport
from resolverd.operations.report_editor import ReportEditor, claimed, repair_index
from resolverd.reports import outcome
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import open_paths, read_if_report
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Status
from resolverd.reports.variant import variant_of
from resolverd.state.ledger.ledger import Ledger

# Enough for a worker that only passes an outcome on.
_CLAIM_SECONDS = 1


def open_reports_in(repo: Repo) -> list[FoundReport]:
    with open_folder(repo.report_folder, repo.path) or contextlib.nullcontext() as folder:
        filed = (read_if_report(folder, path) for path in open_paths(folder)) if folder else ()
        return [FoundReport(repo, each) for each in filed if each]


def duplicates_of(found: FoundReport) -> list[FoundReport]:
    """Returns the checkout's other reports of that fault that are waiting, or that failed and are not yet decided."""
    root, report = found.repo.path, found.filed.report
    error, variant = fingerprint(report, root), variant_of(report, root)
    others = (each for each in open_reports_in(found.repo) if each.key != found.key)
    return [
        each
        for each in others
        if (other := each.filed.report).status in (Status.PENDING, Status.FAILED)
        and other.reason not in outcome.DECIDED
        and (
            other.resolver.get("duplicate_of") == found.key
            or (fingerprint(other, root) == error and variant_of(other, root).agrees_with(variant))
        )
    ]


def finish(
    editor: ReportEditor, found: FoundReport, result: Outcome, ledger: Ledger, plan_hash: str | None = None
) -> None:
    """Stores a person's decision, in the report and in the ledger. With `plan_hash`, the daemon may share it."""
    ledger.history.record_seen(found.repo.path, editor.report, None, found.filed.filed_at)
    editor.write(outcome.finished(editor.report, result, time.time()))
    ledger.history.finish(found.key, result, time.time(), plan_hash)


def edit_each(reports: Iterable[FoundReport], edit: Callable[[ReportEditor, FoundReport], None]) -> list[str]:
    """Edits those that are still as they were found, and returns their keys. A worker keeps any that it has taken."""
    keys, repos = [], {}
    for found in reports:
        was = found.filed.report
        with contextlib.suppress(ResolverdError), claimed(found, timeout=_CLAIM_SECONDS, if_busy="busy") as editor:
            if (editor.report.status, editor.report.reason) == (was.status, was.reason):
                edit(editor, found)
                keys.append(found.key)
                repos[found.repo.path] = found.repo
    for repo in repos.values():
        repair_index(repo)
    return keys


def finish_each(reports: Iterable[FoundReport], result: Outcome, ledger: Ledger) -> list[str]:
    return edit_each(reports, lambda editor, found: finish(editor, found, result, ledger))
