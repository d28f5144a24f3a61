"""Reads and writes whole files in a report folder, without losing what others write there without a lock."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resolverd.errors import RefusedError, ResolverdError
from resolverd.reports.folder.directories import WORK, Directories
from resolverd.reports.report import short_hash
from resolverd.util import syscalls
from resolverd.util.files import read_to_end, write_all
from resolverd.util.spelling import real_path


class ChangedError(Exception):
    """Somebody else has written the file since it was read. Their version stays."""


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
    """Returns None if the repo has no report folder. It never creates one."""
    try:
        return Folder(path, repo, _real_path(path, repo))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _real_path(path: Path, repo: Path) -> str:
    inside, step = os.path.join(repo, ""), str(path)
    while step.startswith(inside) and not stat.S_ISLNK(os.lstat(step).st_mode):
        step = step.rpartition("/")[0]
    if f"{step}/" == inside:
        return str(path)
    os.stat(path)
    real = str(real_path(path))
    if not real.startswith(inside):
        raise ResolverdError(f"{path}: leads outside the repo, to {real}; make it a real folder inside the repo")
    return real


class Folder(Directories):
    def read(self, path: str, limit: int, *, only_if_closed: bool = False) -> File | None:
        """Returns None unless the path is a regular file."""
        found = self.status(path)
        if found is None or not stat.S_ISREG(found.st_mode):
            return None
        try:
            descriptor = self.open(path, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            status = os.fstat(descriptor)
            if status.st_size > limit:
                raise TooLargeError(f"{self.where(path)}: over the {limit >> 20} MiB limit; shorten or remove it")
            if only_if_closed and syscalls.is_being_written(descriptor):
                return None
            return File(path, read_to_end(descriptor, status.st_size), status)
        finally:
            os.close(descriptor)

    def create(self, path: str, data: bytes, access: Access | None = None) -> File:
        with self._staged(path, data, access) as (staged, written):
            try:
                syscalls.rename_to_free_name(self._locate(staged), self._locate(path, create=True))
            except FileExistsError:
                raise ChangedError(path) from None
        return written

    def replace(self, old: File, data: bytes, *, keep_time: bool = False) -> File:
        with self._staged(old.path, data, old.access) as (staged, written):
            if keep_time:
                (directory, name), times = self._locate(staged), (old.status.st_atime_ns, old.status.st_mtime_ns)
                os.utime(name, ns=times, dir_fd=directory, follow_symlinks=False)
            self.swap_in(staged, old)
        return written

    def swap_in(self, source: str, old: File) -> None:
        """Puts the file at `source` in the place of `old`. It needs no free space."""
        self._require_unchanged(old)
        new, target = self._locate(source), self._locate(old.path)
        if syscalls.swap_or_replace(new, target) and not self._file_equals(source, old):
            syscalls.swap_or_replace(new, target)
            raise ChangedError(old.path)

    def remove(self, old: File) -> None:
        """Removes the file if it is unchanged. It is moved aside before the last check, so no late write is deleted."""
        self._require_unchanged(old)
        aside = _staging_path(old.path)
        self.move(old.path, aside)
        if not self._file_equals(aside, old):
            try:
                self.move(aside, old.path)
            except ChangedError:
                self.move(aside, f"~{os.urandom(4).hex()}".join(os.path.splitext(old.path)))
            raise ChangedError(old.path)
        self.unlink(aside)

    def move(self, source: str, target: str) -> None:
        try:
            syscalls.rename_to_free_name(self._locate(source), self._locate(target, create=True))
        except (FileExistsError, FileNotFoundError):
            raise ChangedError(source) from None
        except OSError as error:
            raise self._with_path(error, source) from None

    def staged_for(self, path: str) -> list[str]:
        """Returns the staged files that were being moved to that path, or from it."""
        prefix = _staging_prefix(path)
        return [f"{WORK}/{name}" for name in self.names(WORK) if name.startswith(prefix)]

    @contextlib.contextmanager
    def _staged(self, target: str, data: bytes, access: Access | None) -> Iterator[tuple[str, File]]:
        staged = _staging_path(target)
        try:
            yield staged, File(target, data, self._write(staged, data, access))
        except OSError as error:
            raise self._with_path(error, target) from None
        finally:
            self.unlink(staged)

    def _write(self, path: str, data: bytes, access: Access | None) -> os.stat_result:
        descriptor = self.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            if access:
                with contextlib.suppress(PermissionError):
                    os.fchown(descriptor, access.user, access.group)
                os.fchmod(descriptor, access.mode & 0o777)
            write_all(descriptor, data)
            syscalls.sync(descriptor)
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def _require_unchanged(self, file: File) -> None:
        if not self._file_equals(file.path, file):
            raise ChangedError(file.path)

    def _file_equals(self, path: str, file: File) -> bool:
        """Compares by content, since two writes of one size within a clock tick leave the same stamp."""
        try:
            found = self.read(path, len(file.data))
        except TooLargeError:
            return False
        return found is not None and found.data == file.data


def is_staged_name(name: str) -> bool:
    return bool(re.fullmatch(r"staged-[0-9a-f]{16}-[0-9a-f]{16}", name))


def _staging_path(target: str) -> str:
    return f"{WORK}/{_staging_prefix(target)}{os.urandom(8).hex()}"


def _staging_prefix(target: str) -> str:
    return f"staged-{short_hash(target)}-"
