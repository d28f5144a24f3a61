"""A claim's file: locked by the process at work on the report, and holding what a successor needs.

It is JSON lines. The first is the report as claimed; the last whole one is the progress. Lines are appended because
a rename would part the file from its lock.
"""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from resolverd.errors import DamagedError, UnreadableError
from resolverd.reports.folder.directories import LOCKS, WORK
from resolverd.reports.folder.files import Access, Folder
from resolverd.reports.folder.read import FiledReport, is_open_path, name_of
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, parse_report
from resolverd.util import locks, syscalls
from resolverd.util.files import write_all
from resolverd.util.json_repair import as_first_repaired
from resolverd.util.stored import dump_record, parse_record
from resolverd.util.text import decode

if TYPE_CHECKING:
    from concurrent.futures import Executor

_PATH = re.compile(rf"{re.escape(LOCKS)}/claim-([0-9a-f]{{16}})")
_MAX_BYTES = 128 << 20


@dataclass(frozen=True)
class _Head:
    """The first line."""

    path: str
    access: Access
    report: str
    # The text of its Markdown copy.
    twin: str


@dataclass(frozen=True, slots=True)
class ClaimRecord:
    """The report as it was claimed, and the latest progress."""

    path: str
    report: Report
    markdown: str
    access: Access
    progress: Progress


@dataclass(frozen=True, slots=True)
class ClaimView:
    """A claim as seen without taking it."""

    held: bool
    record: ClaimRecord | None


def claim_path(digest: str) -> str:
    return f"{LOCKS}/claim-{digest}"


def digest_in(path: str) -> str | None:
    found = _PATH.fullmatch(path)
    return found[1] if found else None


def claim_paths(folder: Folder) -> list[str]:
    return [f"{LOCKS}/{name}" for name in folder.names(LOCKS) if digest_in(f"{LOCKS}/{name}")]


def peek(folder: Folder, digest: str) -> ClaimView | None:
    try:
        descriptor = folder.open(claim_path(digest), os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        record = _read(descriptor, digest, folder)
        return ClaimView(locks.is_held(descriptor), record)
    finally:
        os.close(descriptor)


class ClaimFile:
    def __init__(self, folder: Folder, digest: str, descriptor: int) -> None:
        self._folder, self._path, self._descriptor = folder, claim_path(digest), descriptor
        self.record = _read(descriptor, digest, folder)
        # A second name for the file that the claim replaced. A full disk has no room to write it back.
        self.original = f"{WORK}/original-{digest}"

    @classmethod
    def take(cls, folder: Folder, digest: str, timeout: float = 0.02) -> Self | None:
        """Locks the claim, or returns None if another process holds it. The default timeout outlasts a `peek`."""
        while True:
            with contextlib.ExitStack() as cleanup:
                descriptor = folder.open(claim_path(digest), os.O_RDWR | os.O_CREAT | os.O_APPEND)
                cleanup.callback(os.close, descriptor)
                if not locks.acquire(descriptor, timeout):
                    return None
                # Its last holder may have removed it while we waited, and a lock on a removed file excludes nobody.
                if os.fstat(descriptor).st_nlink:
                    taken = cls(folder, digest, descriptor)
                    cleanup.pop_all()
                    return taken

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._folder.unlink(self.original)
            if self.record is None:
                self._folder.unlink(self._path)
        finally:
            os.close(self._descriptor)

    @contextlib.contextmanager
    def beginning(self, filed: FiledReport, markdown: str, progress: Progress) -> Iterator[None]:
        """Writes a new claim, and syncs it while the block runs: a disk serves two syncs at once for little more."""
        access = filed.file.access
        head = dump_record(vars(_Head(filed.path, access, decode(filed.file.data), markdown)))
        if os.fstat(self._descriptor).st_size:
            os.ftruncate(self._descriptor, 0)
        self._call(write_all, head + _line(progress))
        self.record = ClaimRecord(filed.path, filed.report, markdown, access, progress)
        syncing = _syncers().submit(self._call, syscalls.sync)
        try:
            yield
        finally:
            syncing.result()

    def save(self, progress: Progress) -> None:
        assert self.record
        self._call(write_all, _line(progress))
        self._call(syscalls.sync)
        self.record = replace(self.record, progress=progress)

    def discard(self) -> None:
        self.record = None

    def _call(self, function: Callable[..., None], *arguments: bytes) -> None:
        try:
            function(self._descriptor, *arguments)
        except OSError as error:
            error.filename = self._folder.where(self._path)
            raise


@functools.cache
def _syncers() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="sync")


def _line(progress: Progress) -> bytes:
    # The newline goes first, so that a line torn by a crash cannot swallow this one.
    return f"\n{json.dumps(progress.to_json())}".encode()


def _read(descriptor: int, digest: str, folder: Folder) -> ClaimRecord | None:
    """Returns None for a claim whose first write was cut short, since nothing was done on the strength of it."""
    size = os.fstat(descriptor).st_size
    if not size:
        return None
    where = folder.where(claim_path(digest))
    first, *rest = os.pread(descriptor, min(size, _MAX_BYTES), 0).split(b"\n")
    progress = next(filter(None, map(_if_whole, reversed(rest))), None)
    if progress is None and _if_whole(first) is None:
        return None
    head = parse_record(first, _Head, where)
    if progress is None:
        return None
    try:
        report = parse_report(head.report.encode(), name_of(head.path), where)
        if report.digest != digest:
            report = parse_report(as_first_repaired(head.report).encode(), name_of(head.path), where)
    except UnreadableError:
        raise DamagedError(where, "its copy of the report cannot be read") from None
    if report.digest != digest or not is_open_path(head.path):
        raise DamagedError(where, "it holds another report")
    return ClaimRecord(head.path, report, head.twin, head.access, Progress.from_json(progress, where))


def _if_whole(line: bytes) -> object:
    """Returns the line's JSON, or None if a crash tore it."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(line)
    return None
