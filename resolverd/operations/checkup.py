"""Gives a checkout its checkup for a person, with no report and no daemon."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from resolverd.checkup.finding import Examination, Request
from resolverd.checkup.mend import check_up
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, UsageError
from resolverd.reports.folder.directories import lock_checkout_of
from resolverd.util.gitdir import git_dir

_LOCK_TIMEOUT = 15


def checkup(repo: Repo, *, fix: bool, on_start: Callable[[str], None]) -> Examination:
    if git_dir(repo.path) is None:
        raise UsageError(f"{repo.path}: not a git repo; the checkup goes by what git tracks and ignores")
    if not repo.trusted:
        # Even examining starts git and the project's own Python.
        raise UsageError(f"{repo.path}: not trusted, so nothing runs there; if it is safe, run `resolverd trust` on it")
    request = Request(mend=fix, can_retry=True, playbooks=tuple(repo.packaged_playbooks))
    with _locked(repo.path) if fix else contextlib.nullcontext():
        return check_up(repo.path, None, request, on_start)


def _locked(root: Path) -> contextlib.AbstractContextManager[object]:
    if (lock := lock_checkout_of(root, _LOCK_TIMEOUT)) is None:
        raise ResolverdError(f"{root}: resolverd is at work in this checkout; try again when it is done")
    return contextlib.closing(lock)
