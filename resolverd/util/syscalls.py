"""The calls on files that Linux and macOS spell or serve differently."""

import contextlib
import errno
import fcntl
import functools
import os
import signal
import sys
from typing import Any, NamedTuple

# A directory's descriptor, and a name in that directory.
NameInDirectory = tuple[int, str]


class _Rename(NamedTuple):
    """The C library's rename that takes flags, and the values of the two that we use."""

    function: str
    no_replace: int
    exchange: int


_RENAME = _Rename("renameatx_np", 4, 2) if sys.platform == "darwin" else _Rename("renameat2", 1, 2)
# macOS has two numbers for "not supported", where Linux has one.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def sync(descriptor: int) -> None:
    """Makes a file, or a folder's names, survive a power cut. Every sync goes through here."""
    # On macOS fsync stops at the drive's cache. Disks that cannot do better, such as shares, refuse with any error.
    if hasattr(fcntl, "F_FULLFSYNC"):
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def open_in(place: NameInDirectory, flags: int) -> int:
    # macOS tells those who lose a race to create one name in an open directory that there is no such file.
    for _ in range(3 if flags & os.O_CREAT else 0):
        with contextlib.suppress(FileNotFoundError):
            return os.open(place[1], flags, 0o666, dir_fd=place[0])
    return os.open(place[1], flags, 0o666, dir_fd=place[0])


def swap_or_replace(source: NameInDirectory, target: NameInDirectory) -> bool:
    """Puts `source` at `target` in one step. Returns whether the disk could keep the old file, which is at `source`."""
    if not _rename_with(source, target, _RENAME.exchange):
        rename(source, target)
        return False
    # A file system's driver may ignore the flag.
    return _exists(source)


def rename(source: NameInDirectory, target: NameInDirectory) -> None:
    os.rename(source[1], target[1], src_dir_fd=source[0], dst_dir_fd=target[0])


def rename_to_free_name(source: NameInDirectory, target: NameInDirectory) -> None:
    if _rename_with(source, target, _RENAME.no_replace):
        return
    if _exists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    rename(source, target)


def is_being_written(descriptor: int) -> bool:
    """Whether any process has the file open for writing, in which case the kernel refuses a read lease."""
    if sys.platform != "linux":
        return False
    try:
        # A writer that opens the file during the lease triggers a signal, and the default one would kill us.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False


def _exists(place: NameInDirectory) -> bool:
    try:
        os.stat(place[1], dir_fd=place[0], follow_symlinks=False)
    except FileNotFoundError:
        return False
    return True


def _rename_with(source: NameInDirectory, target: NameInDirectory, flag: int) -> bool:
    """Returns False if the system or the disk lacks the flag."""
    import ctypes

    call = _find_in_libc(_RENAME.function)
    if call is None:
        return False
    if call(source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flag) == 0:
        return True
    code = ctypes.get_errno()
    if code in _UNSUPPORTED:
        return False
    raise OSError(code, os.strerror(code))


@functools.cache
def _find_in_libc(function: str) -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None, use_errno=True), function, None)
