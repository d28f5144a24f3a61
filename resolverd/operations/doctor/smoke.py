"""Sends a harmless report through the running resolverd, which tests the service's rights and not the shell's."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolverd.config.builtin_playbooks import SMOKE_MESSAGE
from resolverd.config.repos import Repo
from resolverd.operations.doctor.finding import Finding, fail, ok
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.directories import PENDING, RESOLVED
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.index import drop_entries
from resolverd.reports.folder.prune import remove_own_files, remove_report
from resolverd.reports.folder.read import FiledReport, read_if_report
from resolverd.reports.report import Status, dump_report, make_report, report_key
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.text import one_line
from resolverd.util.times import format_time

_REMEDY = (
    "see `resolverd status` and `resolverd logs`. On macOS, let the service read that folder in System Settings, "
    "Privacy & Security, or move the repo out of Documents, Desktop and Downloads"
)


def smoke_test(repos: Sequence[Repo], ledger: Ledger, timeout: float) -> Iterator[Finding]:
    """Files a report in one repo of each parent folder, and waits for the outcomes."""
    # macOS grants access by parent folder.
    chosen = {repo.path.parent: repo for repo in sorted(repos, key=lambda repo: repo.report_folder.is_dir())}
    with contextlib.ExitStack() as cleanup:
        reports = [(repo, *cleanup.enter_context(_temporary_report(repo, ledger))) for repo in chosen.values()]
        deadline = time.monotonic() + timeout
        for repo, folder, name in reports:
            while not ((filed := _find(folder, name)) and filed.report.status.finished) and time.monotonic() < deadline:
                time.sleep(0.05)
            if filed and filed.report.status is Status.RESOLVED:
                yield ok("smoke", f"a report in {repo.path} was taken and resolved")
            elif filed and filed.report.status is Status.FAILED:
                yield fail("smoke", f"a report in {repo.path} failed: {one_line(filed.report.notes, 400)}", _REMEDY)
            else:
                yield fail("smoke", f"a report in {repo.path} had no answer in {timeout:g} s", _REMEDY)


@contextlib.contextmanager
def _temporary_report(repo: Repo, ledger: Ledger) -> Iterator[tuple[Folder, str]]:
    """Files the report, making its folder as a reporter would. Afterwards removes all that it made."""
    made = [path for path in (repo.report_folder, *repo.report_folder.parents) if not path.exists()]
    repo.report_folder.mkdir(parents=True, exist_ok=True)
    tag = f"smoke-{os.urandom(4).hex()}"
    fields = {
        "error_id": tag,
        "timestamp": format_time(time.time()),
        "severity": "critical",
        "error_message": SMOKE_MESSAGE,
    }
    report = make_report(fields | {"resolution_status": "pending"}, f"error_{tag}.json")
    folder = open_folder(repo.report_folder, repo.path)
    assert folder
    with folder:
        folder.create(f"{PENDING}/{report.name}", dump_report(report.fields))
        try:
            yield folder, report.name
        finally:
            # Once we hold the claim, the daemon has finished writing.
            with ClaimFile.take(folder, report.digest, timeout=5) or contextlib.nullcontext():
                while left := _find(folder, report.name):
                    remove_report(folder, left)
            drop_entries(folder, [report.name])
            ledger.attempts.forget([report_key(repo.path, report.digest)])
            ledger.history.forget(report_key(repo.path, report.digest))
            if made:
                _remove_if_only_ours(folder, made)


def _find(folder: Folder, name: str) -> FiledReport | None:
    return read_if_report(folder, f"{PENDING}/{name}") or read_if_report(folder, f"{RESOLVED}/{name}")


def _remove_if_only_ours(folder: Folder, made: list[Path]) -> None:
    """Removes the folders that the test made, unless a real report has arrived in them meanwhile."""
    with contextlib.suppress(OSError):
        remove_own_files(folder)
        for path in made:
            path.rmdir()
