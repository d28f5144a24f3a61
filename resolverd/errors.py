"""Errors that the user can act on. Each message is one line: the file, the cause, the remedy."""

import errno
from collections.abc import Sequence
from pathlib import Path

_REMEDIES = {
    errno.ENOSPC: "free some disk space",
    errno.EDQUOT: "free some disk space",
    errno.EFBIG: "raise the file size limit",
    errno.EROFS: "mount the disk read-write",
    errno.EACCES: "give this user access to it",
    errno.EPERM: "give this user access to it",
    errno.ELOOP: "replace the link with the real thing",
    errno.ENOTDIR: "make it a real folder, not a file or a link",
    errno.EMFILE: "raise the limit on open files",
    errno.ENOENT: "check the path",
}


class ResolverdError(Exception):
    """A repo, a report or resolverd's own state could not be read or written."""

    exit_code = 1
    # Lines to show under the message, such as the choices that it mentions.
    details: Sequence[str] = ()

    def __init__(self, problem: str = "", remedy: str = "") -> None:
        """Give the remedy apart where a caller may want the problem alone."""
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.problem = problem


class UsageError(ResolverdError):
    """The command line, the config or a playbook is wrong, and nothing was touched."""

    exit_code = 2


class UnreadableError(ResolverdError):
    """A file's content makes no sense. It may still be half-written."""


class RefusedError(ResolverdError):
    """A file is past a limit or in a newer format, so it stays as it is."""


class SandboxError(ResolverdError):
    """The sandbox is missing or did not start, so the command was never run."""


class DamagedError(ResolverdError):
    """One of resolverd's own records cannot be read. Taking it for no record could forget a paid run or a refusal."""

    def __init__(self, where: object, cause: str) -> None:
        super().__init__(f"{where}: damaged ({cause}); restore it, or move it away to go on without what it held")


def explain(error: Exception, where: Path | str) -> str:
    """Returns a one-line message for any error. `where` is named if the error has no full path of its own."""
    if isinstance(error, ResolverdError):
        return str(error)
    if isinstance(error, OSError):
        named = error.filename if isinstance(error.filename, str) and error.filename.startswith("/") else where
        return f"{named}: {error.strerror or error}; {_REMEDIES.get(error.errno or 0, 'check the disk and try again')}"
    return f"{where}: unexpected {type(error).__name__}: {error}; this is a bug in resolverd, please report it"
