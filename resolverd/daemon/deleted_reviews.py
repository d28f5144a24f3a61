"""Brings back a report that was deleted while its fix awaited review, once that fix is in the checkout."""

import contextlib
import time

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.reports.folder.archive import find_archived_copy
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.files import ChangedError, open_folder
from resolverd.reports.folder.filing import require_writable_folder
from resolverd.reports.folder.read import digest_at
from resolverd.reports.folder.review_copies import ReviewCopy, read_copies
from resolverd.reports.report import dump_report, report_key
from resolverd.util.times import DAY


def deleted_reviews(repo: Repo) -> list[ReviewCopy]:
    """Returns the copies whose reports are gone. Removes those of archived reports, and those past retention."""
    if not repo.trusted or not (copies := list(read_copies(repo.path))):
        return []
    deleted, days = [], repo.settings.retention_days
    with open_folder(repo.report_folder, repo.path) or contextlib.nullcontext() as folder:
        for copy in copies:
            places = (copy.path, f"{PENDING}/{copy.report.free_name}")
            if folder and any(digest_at(folder, path) == copy.report.digest for path in places):
                continue
            with contextlib.suppress(FileNotFoundError):
                is_expired = days and time.time() - copy.file.stat().st_mtime > days * DAY
                if is_expired or (folder and find_archived_copy(folder, copy.report)):
                    copy.file.unlink()
                else:
                    deleted.append(copy)
    return deleted


def is_merged(copy: ReviewCopy, repo: Repo, state: StateDir) -> bool:
    # It brings in all the code for workspaces, which most runs never need.
    from resolverd.fixes.landing.records import FixStore

    leader = copy.report.resolver.get("duplicate_of")
    key = leader if isinstance(leader, str) and leader.isalnum() else report_key(repo.path, copy.report.digest)
    return FixStore(state, key).is_merged(repo.path)


def restore(copy: ReviewCopy, repo: Repo) -> None:
    """Files the report again as it was, to be confirmed and resolved like any other whose fix was merged."""
    require_writable_folder(repo.report_folder, repo.path)
    # One at a time, so that a repo that has just been moved is not made again.
    for each in reversed((repo.report_folder, *repo.report_folder.parents)):
        if repo.path in each.parents:
            each.mkdir(exist_ok=True)
    if folder := open_folder(repo.report_folder, repo.path):
        with folder, contextlib.suppress(ChangedError):
            path = f"{PENDING}/{copy.report.free_name}" if folder.status(copy.path) else copy.path
            folder.create(path, dump_report(copy.report.fields))
