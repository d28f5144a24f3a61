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

from resolverd.errors import RefusedError, UnreadableError
from resolverd.reports.folder.directories import LOCKS, WORK
from resolverd.reports.folder.files import Access, Folder
from resolverd.reports.folder.read import FiledReport, is_open_path, name_of
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report, parse_report
from resolverd.util import locks
from resolverd.util.files import write_all
from resolverd.util.text import decode

if TYPE_CHECKING:
    from concurrent.futures import Executor

FORMAT = 1
_PATH = re.compile(rf"{re.escape(LOCKS)}/claim-([0-9a-f]{{16}})")
_MAX_BYTES = 128 << 20


@dataclass(frozen=True, slots=True)
class ClaimRecord:
    path: str
    report: Report
    twin_text: str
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
        """None if another process holds it. The default patience outlasts a glimpse."""
        while True:
            with contextlib.ExitStack() as cleanup:
                descriptor = folder.open(claim_path(digest), os.O_RDWR | os.O_CREAT | os.O_APPEND)
                cleanup.callback(os.close, descriptor)
                if not locks.acquire(descriptor, timeout):
                    return None
                # Its last holder may have removed it while we waited, and a lock on a removed file excludes nobody.
                if os.fstat(descriptor).st_nlink:
                    journal = cls(folder, digest, descriptor)
                    cleanup.pop_all()
                    return journal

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
    def beginning(self, filed: FiledReport, twin_text: str, progress: Progress) -> Iterator[None]:
        """It is written before the block, and synced during it: a disk serves two syncs at once for little more."""
        access, text = filed.file.access, decode(filed.file.data)
        head = {"format": FORMAT, "path": filed.path, "access": access, "report": text, "twin": twin_text}
        if os.fstat(self._descriptor).st_size:
            os.ftruncate(self._descriptor, 0)
        self._call(write_all, f"{json.dumps(head)}\n{json.dumps(progress.to_json())}".encode())
        self.record = ClaimRecord(filed.path, filed.report, twin_text, access, progress)
        syncing = _syncers().submit(self._call, os.fsync)
        try:
            yield
        finally:
            syncing.result()

    def save(self, progress: Progress) -> None:
        assert self.record
        # The newline goes first, so that a line torn by a crash cannot swallow this one.
        self._call(write_all, f"\n{json.dumps(progress.to_json())}".encode())
        self._call(os.fsync)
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


def _read(descriptor: int, digest: str, folder: Folder) -> ClaimRecord | None:
    """None for one that was never finished, since nothing was done on the strength of it."""
    size = os.fstat(descriptor).st_size
    if not size:
        return None
    where = folder.where(claim_path(digest))
    head_line, *lines = os.pread(descriptor, min(size, _MAX_BYTES), 0).split(b"\n")
    damaged = (ValueError, KeyError, TypeError, AttributeError, RecursionError, UnreadableError)
    with contextlib.suppress(*damaged):
        head = json.loads(head_line)
        if head["format"] > FORMAT:
            raise RefusedError(f"{where}: claimed by a newer resolverd; upgrade this one")
        report = parse_report(head["report"].encode(), name_of(head["path"]), where)
        if report.digest == digest and is_open_path(head["path"]):
            for line in reversed(lines):
                with contextlib.suppress(*damaged):
                    progress = Progress.from_json(json.loads(line))
                    return ClaimRecord(head["path"], report, str(head["twin"]), Access(*head["access"]), progress)
    return None
