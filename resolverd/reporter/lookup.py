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
from resolverd.util.worktrees import main_checkout, worktrees_of


def wait_for_receipt(
    filed: Receipt | str, cwd: str | os.PathLike[str], timeout: float | None, endpoint: str | None, token: str | None
) -> Receipt:
    """Wait for the report that a receipt or an error id names. A receipt itself says whether it went over HTTP."""
    source = source_of(Path(cwd))
    receipt, error_id = (filed, filed.error_id) if isinstance(filed, Receipt) else (None, filed)
    if receipt:
        endpoint = receipt.file.rpartition("/reports/")[0] if receipt.file.startswith("http") else None
    if endpoint:
        from resolverd.reporter.endpoint import Endpoint

        return Endpoint(endpoint, token).wait(error_id, settings_for(source, source).timeout(timeout))
    location = _find(error_id, [Path(receipt.repo)]) if receipt else find_nearby(error_id, source)
    if location is None:
        raise UsageError(f"no report is called {one_line(str(filed))!r} in this repo or one beside it")
    settings = settings_for(source, location.repo)
    location = wait_for(location, settings.timeout(timeout), settings.poll_interval())
    return location.receipt(receipt.known_answer if receipt else None)


def find_nearby(error_id: str, source: Path) -> ReportLocation | None:
    """Find a report in a checkout of the source's repo, or in a sibling.

    It sees only our own reporter's, whose names end as their ids do.
    """
    main = main_checkout(source) or source
    return _find(error_id, dict.fromkeys([source, main, *worktrees_of(main), *siblings_of(source).values()]))


def _find(error_id: str, repos: Iterable[Path]) -> ReportLocation | None:
    suffix = f"_{error_id[-12:]}.json"
    for repo in repos:
        with contextlib.suppress(ResolverdError, OSError):
            directory = repo / settings_for(repo, repo).output_directory
            if not (folder := open_folder(directory, repo)):
                continue
            with folder:
                # The archive is listed only afterwards, so that a report that moves meanwhile is not missed.
                for paths in (open_paths, archived_paths):
                    for path in (path for path in paths(folder) if name_of(path).endswith(suffix)):
                        if (filed := read_if_report(folder, path)) and filed.report.error_id == error_id:
                            return ReportLocation(repo, directory, path, filed.report)
    return None
