"""Opens the directories of a report folder, and works relative to them so that no link can lead out of it.

Paths are relative to the folder and one level deep at most: "pending.json", "pending/x.json".
"""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from resolverd.util import syscalls
from resolverd.util.gitdir import git_dir
from resolverd.util.locks import OwnedLock
from resolverd.util.syscalls import NameInDirectory

TOP, PENDING, RESOLVED = "", "pending", "resolved"
# Holds files while they are being written or removed. Git ignores it.
WORK = ".resolverd-work"
# Stands for .git/resolverd, where `git clean` cannot take a lock from under its holder. Without git, it is WORK.
LOCKS = "(locks)"
_CHECKOUT_LOCK = "checkout.lock"
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def locks_path(repo: Path) -> str | None:
    own = git_dir(repo)
    return f"{own}/resolverd" if own else None


def lock_checkout_of(repo: Path, timeout: float) -> OwnedLock | None:
    """As `Directories.lock_checkout`, in a git repo whose report folder may be gone."""
    locks = locks_path(repo) or f"{repo}/.git/resolverd"
    Path(locks).mkdir(mode=0o700, exist_ok=True)
    return OwnedLock.take(os.open(f"{locks}/{_CHECKOUT_LOCK}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), timeout)


class Directories:
    def __init__(self, path: Path, repo: Path, real_path: str) -> None:
        self.path, self._locks_path = path, locks_path(repo)
        self._open = {TOP: os.open(real_path, _DIRECTORY)}
        self._is_work_ignored = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._open.values():
            os.close(descriptor)

    def where(self, path: str) -> str:
        """Returns the absolute path."""
        if path.startswith(LOCKS):
            return f"{self._locks_path or self.path / WORK}{path.removeprefix(LOCKS)}"
        return f"{self.path}/{path}"

    def reopen(self) -> None:
        """Closes the subfolders, which may have been deleted and made again while a playbook ran."""
        for subfolder in self._open.keys() - {TOP}:
            os.close(self._open.pop(subfolder))
        self._is_work_ignored = False

    def names(self, subfolder: str) -> list[str]:
        return list(self.each_name(subfolder))

    def each_name(self, subfolder: str) -> Iterator[str]:
        """Yields the names one by one, for a subfolder that may hold too many to list at once."""
        try:
            with os.scandir(self._descriptor(subfolder)) as entries:
                yield from (entry.name for entry in entries)
        except FileNotFoundError:
            return
        except OSError as error:
            raise self._with_path(error, subfolder) from None

    def status(self, path: str) -> os.stat_result | None:
        try:
            directory, name = self._locate(path)
            return os.stat(name, dir_fd=directory, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
                return None
            raise self._with_path(error, path) from None

    def open(self, path: str, flags: int) -> int:
        place = self._locate(path, create=bool(flags & os.O_CREAT))
        try:
            descriptor = syscalls.open_in(place, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            raise self._with_path(error, path) from None
        if flags & os.O_CREAT:
            self._give_to_owner(descriptor)
        return descriptor

    def link(self, source: str, target: str) -> None:
        (source_dir, source_name), (target_dir, target_name) = self._locate(source), self._locate(target, True)
        os.link(source_name, target_name, src_dir_fd=source_dir, dst_dir_fd=target_dir, follow_symlinks=False)

    def unlink(self, path: str) -> None:
        """Removes a file with no check of its content, so it is only for files that nobody else writes."""
        try:
            directory, name = self._locate(path)
            os.unlink(name, dir_fd=directory)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise self._with_path(error, path) from None

    def lock_checkout(self, timeout: float = 0) -> OwnedLock | None:
        """Takes the lock on the checkout. The lock's file is in the repo, so it binds a resolverd of any config."""
        return OwnedLock.take(self.open(f"{LOCKS}/{_CHECKOUT_LOCK}", os.O_RDWR | os.O_CREAT), timeout)

    def sync(self, subfolder: str) -> None:
        syscalls.sync(self._descriptor(subfolder))

    def require_writable(self, *subfolders: str) -> None:
        for subfolder in subfolders:
            with contextlib.suppress(FileNotFoundError):
                if not os.access(".", os.W_OK, dir_fd=self._descriptor(subfolder)):
                    code = (
                        errno.EROFS if os.fstatvfs(self._descriptor(subfolder)).f_flag & os.ST_RDONLY else errno.EACCES
                    )
                    raise OSError(code, os.strerror(code), self.where(subfolder))

    def _locate(self, path: str, create: bool = False) -> NameInDirectory:
        subfolder, _, name = path.rpartition("/")
        return self._descriptor(subfolder, create), name

    def _descriptor(self, subfolder: str, create: bool = False) -> int:
        if subfolder == LOCKS and self._locks_path is None:
            subfolder = WORK
        try:
            if subfolder not in self._open:
                self._open[subfolder] = self._open_subfolder(subfolder, create)
            if create and subfolder == WORK and not self._is_work_ignored:
                self._git_ignore_work()
        except OSError as error:
            raise self._with_path(error, subfolder) from None
        return self._open[subfolder]

    def _open_subfolder(self, subfolder: str, create: bool) -> int:
        name, top = self._locks_path if subfolder == LOCKS else subfolder, self._open[TOP]
        assert name
        if create:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700 if subfolder in (WORK, LOCKS) else 0o777, dir_fd=top)
        descriptor = os.open(name, _DIRECTORY, dir_fd=top)
        if create:
            self._give_to_owner(descriptor)
        return descriptor

    def _git_ignore_work(self) -> None:
        found = self.status(f"{WORK}/.gitignore")
        if not found or not found.st_size:
            flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
            with open(syscalls.open_in((self._open[WORK], ".gitignore"), flags), "w") as file:
                file.write("*\n")
        self._is_work_ignored = True

    def _give_to_owner(self, descriptor: int) -> None:
        """When run as root, gives a new file to the folder's owner, who must be able to change it."""
        if os.geteuid() == 0 and (folder := os.fstat(self._open[TOP])).st_uid != 0:
            with contextlib.suppress(PermissionError):
                os.fchown(descriptor, folder.st_uid, folder.st_gid)

    def _with_path(self, error: OSError, path: str) -> OSError:
        """Gives the error a full path, which a call relative to a directory leaves out."""
        if not str(error.filename).startswith("/"):
            error.filename = self.where(path)
        return error
