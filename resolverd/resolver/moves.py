"""Notices that a repo was renamed or moved, and takes what is stored about it along."""

import contextlib
import os
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.fixes.remote.pulls import Pulls
from resolverd.reports import repo_paths
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import read_all
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir
from resolverd.util.spelling import as_on_disk


def follow_move(repo: Repo, ledger: Ledger, *, at_work: bool) -> None:
    """Files what is stored under the repo's old paths under its present one.

    A repo that has not moved gets a record of its path only when resolverd is `at_work` there.
    """
    # Work that needs the disk or the ledger will name what is wrong with it, and the next call tries again.
    with contextlib.suppress(ResolverdError, OSError):
        if not repo.trusted or not git_dir(repo.path):
            return
        former = repo_paths.former_paths(repo.path)
        former = _from_ledger(repo, ledger) if former is None else former
        if former or at_work:
            repo_paths.record_path(repo.path, former)
        # A path that has a record is another repo's by now, unless it is only another spelling of this one's.
        for path in (each for each in former if as_on_disk(each) == repo.path or repo_paths.former_paths(each) is None):
            ledger.history.move(path, repo.path)
            ledger.attempts.move(path, repo.path)
            Pulls(ledger.state).move(path, repo.path)


def _from_ledger(repo: Repo, ledger: Ledger) -> list[Path]:
    """Returns where a repo was that moved before it had a record: a vanished path at which its reports were seen.

    A path in another case counts too, since an earlier release knew a repo by the spelling that was typed.
    """
    worked_in = ledger.attempts.repos()
    known = [] if repo.path in worked_in else list(dict.fromkeys([*worked_in, *ledger.history.repos()]))
    if misspelt := [path for path in known if path != repo.path and as_on_disk(path) == repo.path]:
        return misspelt
    vanished = [path for path in known if not git_dir(path)]
    if not vanished or not (folder := open_folder(repo.report_folder, repo.path)):
        return []
    with folder:
        digests = {filed.report.digest for filed in read_all(folder, problems=[])}
    for path in vanished:
        if any(each.digest in digests for each in ledger.history.select("repo = ?", os.fsencode(path))):
            return [path]
    return []
