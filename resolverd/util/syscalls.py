"""System calls for sharing files with writers that take no lock. Only on Linux are they free of races."""

import errno
import fcntl
import functools
import os
import signal
import sys
from typing import Any

# A directory's descriptor, and a name in that directory.
NameInDirectory = tuple[int, str]
_NO_REPLACE, _EXCHANGE = 1, 2


def exchange(one: NameInDirectory, other: NameInDirectory) -> bool:
    """Swaps two files in one step. Returns False if the system cannot."""
    return _renameat2(one, other, _EXCHANGE)


def rename(source: NameInDirectory, target: NameInDirectory) -> None:
    os.rename(source[1], target[1], src_dir_fd=source[0], dst_dir_fd=target[0])


def rename_to_free_name(source: NameInDirectory, target: NameInDirectory) -> None:
    if _renameat2(source, target, _NO_REPLACE):
        return
    try:
        os.stat(target[1], dir_fd=target[0], follow_symlinks=False)
    except FileNotFoundError:
        rename(source, target)
    else:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))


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


def _renameat2(source: NameInDirectory, target: NameInDirectory, flag: int) -> bool:
    import ctypes

    call = _find_renameat2()
    if call is None:
        return False
    if call(source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flag) == 0:
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(code, os.strerror(code))


@functools.cache
def _find_renameat2() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
