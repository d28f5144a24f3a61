"""Finding a report again, from its receipt or its id."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from resolverd.errors import ResolverdError, UsageError
from resolverd.reporter.models import Receipt
from resolverd.reporter.settings import settings_for
from resolverd.reporter.siblings import siblings_of, source_of
from resolverd.reporter.waiting import ReportLocation, wait_for
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import archived_paths, name_of, open_paths, read_if_report
from resolverd.util.text import one_line


def wait_again(
    filed: Receipt | str, cwd: str | os.PathLike[str], timeout: float | None, endpoint: str | None, token: str | None
) -> Receipt:
    source = source_of(Path(cwd))
    if isinstance(filed, Receipt):
        endpoint = filed.file.rpartition("/reports/")[0] if filed.file.startswith("http") else None
    if endpoint:
        from resolverd.reporter.endpoint import Endpoint

        error_id = filed.error_id if isinstance(filed, Receipt) else filed
        return Endpoint(endpoint, token).wait(error_id, settings_for(source, source).timeout(timeout))
    if isinstance(filed, Receipt):
        at, known_answer = _find(filed.error_id, [Path(filed.repo)]), filed.known_answer
    else:
        at, known_answer = find_nearby(filed, source), None
    if at is None:
        raise UsageError(f"no report is called {one_line(str(filed))!r} in this repo or one beside it")
    rules = settings_for(source, at.repo)
    return wait_for(at, rules.timeout(timeout), rules.poll_interval(None)).receipt(known_answer)


def find_nearby(error_id: str, source: Path) -> ReportLocation | None:
    """A report of our own reporter's, whose file's name ends as its id does."""
    return _find(error_id, dict.fromkeys([source, *siblings_of(source).values()]))


def _find(error_id: str, repos: Iterable[Path]) -> ReportLocation | None:
    ending = f"_{error_id[-12:]}.json"
    for repo in repos:
        with contextlib.suppress(ResolverdError, OSError):
            place = repo / settings_for(repo, repo).output_directory
            if not (folder := open_folder(place, repo)):
                continue
            with folder:
                # The archive is listed only afterwards, so that a report that moves meanwhile is not missed.
                for paths in (open_paths, archived_paths):
                    for path in (path for path in paths(folder) if name_of(path).endswith(ending)):
                        if (filed := read_if_report(folder, path)) and filed.report.error_id == error_id:
                            return ReportLocation(repo, place, path, filed.report)
    return None
