"""The places of a report folder, reached through open directories so that no link can lead out of it.

Paths are relative to the folder and one level deep at most: "pending.json", "pending/x.json".
"""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from resolverd.util.gitdir import git_dir
from resolverd.util.locks import OwnedLock
from resolverd.util.syscalls import NameInDirectory

TOP, PENDING, RESOLVED = "", "pending", "resolved"
# Files on their way in or out. Git ignores it.
WORK = ".resolverd-work"
# Stands for .git/resolverd, where `git clean` cannot take a lock from under its holder. Without git, it is WORK.
LOCKS = "(locks)"
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def locks_path(repo: Path) -> str | None:
    own = git_dir(repo)
    return f"{own}/resolverd" if own else None


class Directories:
    def __init__(self, path: Path, repo: Path, real_path: str) -> None:
        self.path, self._locks_path = path, locks_path(repo)
        self._open = {TOP: os.open(real_path, _DIRECTORY)}
        self._is_work_hidden = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._open.values():
            os.close(descriptor)

    def where(self, path: str) -> str:
        if path.startswith(LOCKS):
            return f"{self._locks_path or self.path / WORK}{path.removeprefix(LOCKS)}"
        return f"{self.path}/{path}"

    def reopen(self) -> None:
        """A subfolder may have been deleted and made again while a playbook ran."""
        for place in self._open.keys() - {TOP}:
            os.close(self._open.pop(place))
        self._is_work_hidden = False

    def names(self, place: str) -> list[str]:
        return list(self.each_name(place))

    def each_name(self, place: str) -> Iterator[str]:
        """For a place that may hold too many to list at once."""
        try:
            with os.scandir(self._place(place)) as entries:
                yield from (entry.name for entry in entries)
        except FileNotFoundError:
            return
        except OSError as error:
            raise self._named(error, place) from None

    def status(self, path: str) -> os.stat_result | None:
        try:
            directory, name = self._spot(path)
            return os.stat(name, dir_fd=directory, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
                return None
            raise self._named(error, path) from None

    def open(self, path: str, flags: int) -> int:
        directory, name = self._spot(path, create=bool(flags & os.O_CREAT))
        try:
            descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=directory)
        except OSError as error:
            raise self._named(error, path) from None
        if flags & os.O_CREAT:
            self._give_to_owner(descriptor)
        return descriptor

    def link(self, source: str, target: str) -> None:
        (source_place, source_name), (target_place, target_name) = self._spot(source), self._spot(target, True)
        os.link(source_name, target_name, src_dir_fd=source_place, dst_dir_fd=target_place, follow_symlinks=False)

    def unlink(self, path: str) -> None:
        """For files that only we write."""
        try:
            directory, name = self._spot(path)
            os.unlink(name, dir_fd=directory)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise self._named(error, path) from None

    def lock_checkout(self, timeout: float = 0) -> OwnedLock | None:
        """The lock on the repo's working tree. It lives with the repo, so it binds a resolverd of any config."""
        return OwnedLock.take(self.open(f"{LOCKS}/checkout.lock", os.O_RDWR | os.O_CREAT), timeout)

    def sync(self, place: str) -> None:
        os.fsync(self._place(place))

    def require_writable(self, *places: str) -> None:
        for place in places:
            with contextlib.suppress(FileNotFoundError):
                if not os.access(".", os.W_OK, dir_fd=self._place(place)):
                    code = errno.EROFS if os.fstatvfs(self._place(place)).f_flag & os.ST_RDONLY else errno.EACCES
                    raise OSError(code, os.strerror(code), self.where(place))

    def _spot(self, path: str, create: bool = False) -> NameInDirectory:
        place, _, name = path.rpartition("/")
        return self._place(place, create), name

    def _place(self, place: str, create: bool = False) -> int:
        if place == LOCKS and self._locks_path is None:
            place = WORK
        try:
            if place not in self._open:
                self._open[place] = self._enter(place, create)
            if create and place == WORK and not self._is_work_hidden:
                self._hide_work_folder()
        except OSError as error:
            raise self._named(error, place) from None
        return self._open[place]

    def _enter(self, place: str, create: bool) -> int:
        name, top = self._locks_path if place == LOCKS else place, self._open[TOP]
        assert name
        if create:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700 if place in (WORK, LOCKS) else 0o777, dir_fd=top)
        descriptor = os.open(name, _DIRECTORY, dir_fd=top)
        if create:
            self._give_to_owner(descriptor)
        return descriptor

    def _hide_work_folder(self) -> None:
        found = self.status(f"{WORK}/.gitignore")
        if not found or not found.st_size:
            flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
            with open(os.open(".gitignore", flags, 0o666, dir_fd=self._open[WORK]), "w") as file:
                file.write("*\n")
        self._is_work_hidden = True

    def _give_to_owner(self, descriptor: int) -> None:
        """What root makes in somebody's repo must stay theirs to change."""
        if os.geteuid() == 0 and (folder := os.fstat(self._open[TOP])).st_uid != 0:
            with contextlib.suppress(PermissionError):
                os.fchown(descriptor, folder.st_uid, folder.st_gid)

    def _named(self, error: OSError, path: str) -> OSError:
        """Calls relative to a directory fail without saying which."""
        if not str(error.filename).startswith("/"):
            error.filename = self.where(path)
        return error
