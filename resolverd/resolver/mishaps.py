"""Tells a playbook's own failure from one that something outside it caused, which is no verdict on the report."""

from collections.abc import Callable
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.reports.outcome import Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Declined, Failed, Mishap, Result
from resolverd.resolver.runners.steps import postpone
from resolverd.util.files import stamp_of
from resolverd.util.text import one_line


def unless_spoilt(attempt: Attempt, run: Callable[[Attempt], Result]) -> Result:
    """Returns the run's result, or a mishap in place of any failure if something that it needs was taken away."""
    inode = _inode(attempt.repo.path)
    try:
        result = run(attempt)
    except ImportError as error:
        why = f"resolverd's own files are missing, as during a reinstall ({one_line(str(error))})"
        # An install outlasts `max_attempts` quick tries, and waiting costs nothing unless a fixer has been paid.
        return Mishap(why) if attempt.progress.stage.launched else postpone(attempt.progress.since, why, "")
    except (ResolverdError, OSError):
        if mishap := _find(attempt, inode):
            return mishap
        raise
    is_no = isinstance(result, Declined) or (isinstance(result, Failed) and result.reason != Reason.AWAITING_REVIEW)
    return (_find(attempt, inode) if is_no else None) or result


def _find(attempt: Attempt, inode: int | None) -> Mishap | None:
    if inode is None or _inode(attempt.repo.path) != inode:
        return Mishap("the repo was renamed or moved; resolverd must watch its new path")
    if not attempt.scratch.is_dir():
        return Mishap("resolverd's state folder was deleted")
    if not attempt.has_its_objects():
        return Mishap("git objects that its snapshot needs were deleted, as by `git gc --prune=now`")
    return None


def _inode(path: Path) -> int | None:
    return stamp[0] if (stamp := stamp_of(path)) else None
