"""Files in a report folder, reached through open directories so that no link can lead out of it.

Paths are relative to the folder and one level deep at most: "pending.json", "pending/x.json".
"""

import contextlib
import errno
import functools
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from resolverd import syscalls
from resolverd.errors import RefusedError, ResolverdError
from resolverd.gitdir import git_dir
from resolverd.locks import SignedLock
from resolverd.report import short_hash

TOP, PENDING, RESOLVED = "", "pending", "resolved"
# Files on their way in or out. Git ignores it.
WORK = ".resolverd-work"
# Stands for .git/resolverd, where `git clean` cannot take a lock from under its holder. Without git, it is WORK.
LOCKS = "(locks)"
STAGED_PREFIX = "staged-"
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ChangedError(Exception):
    """Somebody wrote the file since we read it. Theirs stands."""


class TooLargeError(RefusedError):
    """A file is past the limit that its reader set."""


class Access(NamedTuple):
    mode: int
    user: int
    group: int


@dataclass(frozen=True, slots=True)
class File:
    path: str
    data: bytes
    status: os.stat_result

    @property
    def access(self) -> Access:
        return Access(stat.S_IMODE(self.status.st_mode), self.status.st_uid, self.status.st_gid)


def open_folder(path: Path, repo: Path) -> "Folder | None":
    """None if the repo has no report folder. We never make one."""
    try:
        os.stat(path)
        real = os.path.realpath(path)
        if not real.startswith(os.path.join(repo, "")):
            raise ResolverdError(f"{path}: leads outside the repo, to {real}; make it a real folder inside the repo")
        return Folder(path, repo, os.open(real, _DIRECTORY))
    except (FileNotFoundError, NotADirectoryError):
        return None


class Folder:
    def __init__(self, path: Path, repo: Path, descriptor: int) -> None:
        self.path, self._repo = path, repo
        self._places = {TOP: descriptor}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._places.values():
            os.close(descriptor)

    def where(self, path: str) -> str:
        if path.startswith(LOCKS):
            return f"{self._locks_path or self.path / WORK}{path.removeprefix(LOCKS)}"
        return f"{self.path}/{path}"

    def reopen(self) -> None:
        """A subfolder may have been deleted and made again while a playbook ran."""
        for place in self._places.keys() - {TOP}:
            os.close(self._places.pop(place))

    def names(self, place: str) -> list[str]:
        try:
            with self._naming(place):
                return os.listdir(self._place(place))
        except FileNotFoundError:
            return []

    def status(self, path: str) -> os.stat_result | None:
        try:
            with self._naming(path):
                directory, name = self._spot(path)
                return os.stat(name, dir_fd=directory, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
                return None
            raise

    def open(self, path: str, flags: int) -> int:
        with self._naming(path):
            directory, name = self._spot(path, create=bool(flags & os.O_CREAT))
            descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=directory)
        if flags & os.O_CREAT:
            self._give_to_owner(descriptor)
        return descriptor

    def read(self, path: str, limit: int, *, only_if_closed: bool = False) -> File | None:
        """None unless it is a regular file."""
        found = self.status(path)
        if found is None or not stat.S_ISREG(found.st_mode):
            return None
        try:
            with open(self.open(path, os.O_RDONLY), "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if status.st_size > limit:
                    raise TooLargeError(f"{self.where(path)}: over the {limit >> 20} MiB limit; shorten or remove it")
                if only_if_closed and syscalls.is_being_written(file.fileno()):
                    return None
                return File(path, file.readall(), status)
        except FileNotFoundError:
            return None

    def create(self, path: str, data: bytes, access: Access | None = None) -> File:
        with self._staged(path, data, access) as (staged, written):
            try:
                syscalls.rename_to_free_name(self._spot(staged), self._spot(path, create=True))
            except FileExistsError:
                raise ChangedError(path) from None
        return written

    def replace(self, old: File, data: bytes) -> File:
        with self._staged(old.path, data, old.access) as (staged, written):
            self.swap_in(staged, old)
        return written

    def swap_in(self, source: str, old: File) -> None:
        """Put a file of ours in the place of `old`. It needs no free space."""
        self._expect(old.path, old)
        ours, theirs = self._spot(source), self._spot(old.path)
        if not syscalls.exchange(ours, theirs):
            syscalls.rename(ours, theirs)
        elif not self._holds(source, old):
            syscalls.exchange(ours, theirs)
            raise ChangedError(old.path)

    def link(self, source: str, target: str) -> None:
        (source_place, source_name), (target_place, target_name) = self._spot(source), self._spot(target, True)
        os.link(source_name, target_name, src_dir_fd=source_place, dst_dir_fd=target_place, follow_symlinks=False)

    def remove(self, old: File) -> None:
        """Taken out of its folder before the last look, so that what we delete is what we read."""
        self._expect(old.path, old)
        aside = _staging_path(old.path)
        self.move(old.path, aside)
        if not self._holds(aside, old):
            try:
                self.move(aside, old.path)
            except ChangedError:
                self.move(aside, f"~{os.urandom(4).hex()}".join(os.path.splitext(old.path)))
            raise ChangedError(old.path)
        self.unlink(aside)

    def move(self, source: str, target: str) -> None:
        try:
            with self._naming(source):
                syscalls.rename_to_free_name(self._spot(source), self._spot(target, create=True))
        except (FileExistsError, FileNotFoundError):
            raise ChangedError(source) from None

    def unlink(self, path: str) -> None:
        """For files that only we write."""
        with contextlib.suppress(FileNotFoundError), self._naming(path):
            directory, name = self._spot(path)
            os.unlink(name, dir_fd=directory)

    def staged_for(self, path: str) -> list[str]:
        """Files on their way to that path, or from it."""
        prefix = _staging_prefix(path)
        return [f"{WORK}/{name}" for name in self.names(WORK) if name.startswith(prefix)]

    def lock_checkout(self, patience: float = 0) -> SignedLock | None:
        """The lock on the repo's working tree. It lives with the repo, so it binds a resolverd of any config."""
        return SignedLock.take(self.open(f"{LOCKS}/checkout.lock", os.O_RDWR | os.O_CREAT), patience)

    def sync(self, place: str) -> None:
        os.fsync(self._place(place))

    def require_writable(self, *places: str) -> None:
        for place in places:
            with contextlib.suppress(FileNotFoundError), self._naming(place):
                if not os.access(".", os.W_OK, dir_fd=self._place(place)):
                    code = errno.EROFS if os.fstatvfs(self._place(place)).f_flag & os.ST_RDONLY else errno.EACCES
                    raise OSError(code, os.strerror(code))

    @contextlib.contextmanager
    def _staged(self, target: str, data: bytes, access: Access | None) -> Iterator[tuple[str, File]]:
        staged = _staging_path(target)
        try:
            with self._naming(target):
                with open(self.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
                    if access:
                        with contextlib.suppress(PermissionError):
                            os.fchown(file.fileno(), access.user, access.group)
                        os.fchmod(file.fileno(), access.mode & 0o777)
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                    status = os.fstat(file.fileno())
                yield staged, File(target, data, status)
        finally:
            self.unlink(staged)

    def _expect(self, path: str, file: File) -> None:
        if not self._holds(path, file):
            raise ChangedError(path)

    def _holds(self, path: str, file: File) -> bool:
        """By content, since two writes of one size within a clock tick leave the same stamp."""
        try:
            found = self.read(path, len(file.data))
        except TooLargeError:
            return False
        return found is not None and found.data == file.data

    def _spot(self, path: str, create: bool = False) -> syscalls.Spot:
        place, _, name = path.rpartition("/")
        return self._place(place, create), name

    def _place(self, place: str, create: bool = False) -> int:
        if place == LOCKS and self._locks_path is None:
            place = WORK
        if place not in self._places:
            name, top = self._locks_path if place == LOCKS else place, self._places[TOP]
            assert name
            with self._naming(place):
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, 0o700 if place in (WORK, LOCKS) else 0o777, dir_fd=top)
                self._places[place] = os.open(name, _DIRECTORY, dir_fd=top)
            if create:
                self._give_to_owner(self._places[place])
        if create and place == WORK:
            self._hide_work_folder()
        return self._places[place]

    @functools.cached_property
    def _locks_path(self) -> Path | None:
        own = git_dir(self._repo)
        return own / "resolverd" if own else None

    def _hide_work_folder(self) -> None:
        found = self.status(f"{WORK}/.gitignore")
        if not found or not found.st_size:
            flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
            with open(os.open(".gitignore", flags, 0o666, dir_fd=self._places[WORK]), "w") as file:
                file.write("*\n")

    def _give_to_owner(self, descriptor: int) -> None:
        """What root makes in somebody's repo must stay theirs to change."""
        if os.geteuid() == 0 and (folder := os.fstat(self._places[TOP])).st_uid != 0:
            with contextlib.suppress(PermissionError):
                os.fchown(descriptor, folder.st_uid, folder.st_gid)

    @contextlib.contextmanager
    def _naming(self, path: str) -> Iterator[None]:
        """Calls relative to a directory fail without saying which."""
        try:
            yield
        except OSError as error:
            if not str(error.filename).startswith("/"):
                error.filename = self.where(path)
            raise


def _staging_path(target: str) -> str:
    return f"{WORK}/{_staging_prefix(target)}{os.urandom(8).hex()}"


def _staging_prefix(target: str) -> str:
    return f"{STAGED_PREFIX}{short_hash(target)}-"
