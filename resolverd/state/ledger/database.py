"""The SQLite file: its schema, its version, and what to do when it is damaged or gone."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from resolverd import log
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError, UsageError
from resolverd.state.ledger.schema import MIGRATIONS
from resolverd.util import locks

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_FOREIGN_TABLES = "SELECT 1 FROM sqlite_master, pragma_user_version WHERE user_version = 0"


class _Result(NamedTuple):
    rows: list[Any]
    changed: bool
    new_id: int | None


class Database:
    """One connection for all threads, opened on first use."""

    def __init__(self, state: StateDir) -> None:
        self.state = state
        self._file = state.ledger_file
        self._loss_marker = state.path / "ledger.lost"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def check_version(self) -> None:
        """Refuses a newer ledger before any work begins, without creating or repairing one."""
        if self._file.exists():
            with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(self._file)) as connection:
                self._version(connection)

    def read(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """Returns the rows of a SELECT: none if there is no ledger, which is not created."""
        inode = self._current_inode()
        return self._run(sql, values, inode).rows if inode else []

    def count(self, sql: str, values: Sequence[object]) -> int:
        """Returns the result of a SELECT count(...), which is 0 if there is no ledger."""
        return sum(count for (count,) in self.read(sql, values))

    def execute(self, sql: str, values: Sequence[object] = ()) -> bool:
        """Runs a statement, creating the ledger if need be, and returns whether it changed a row."""
        return self._run(sql, values, self._current_inode()).changed

    def execute_if_exists(self, sql: str, values: Sequence[object] = ()) -> None:
        """Runs a DELETE or an UPDATE, unless there is no ledger for it to change."""
        if inode := self._current_inode():
            self._run(sql, values, inode)

    def insert(self, sql: str, values: Sequence[object], *, durable: bool = False) -> int | None:
        """Returns the new row's id, if the statement made a row. A `durable` row also survives a power cut."""
        with self._lock:
            if durable:
                self.execute("PRAGMA synchronous = FULL")
            result = self._run(sql, values, self._current_inode())
            if durable:
                self.execute("PRAGMA synchronous = NORMAL")
        return result.new_id if result.changed else None

    def was_lost(self) -> bool:
        """Whether a ledger was damaged or deleted. Attempt logs with no ledger beside them show that there was one."""
        return self._loss_marker.exists() or (not self._file.exists() and any(self.state.own_attempt_logs()))

    def accept_loss(self) -> None:
        if self.was_lost():
            self.execute("SELECT 1")
            self._loss_marker.unlink(missing_ok=True)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _run(self, sql: str, values: Sequence[object], inode: int | None) -> _Result:
        """Runs a statement, reconnecting if `inode` shows that the file was deleted or replaced."""
        with self._lock:
            try:
                try:
                    current = self._connection if self._inode == inode else None
                    return _result(current or self._connect(), sql, values)
                except sqlite3.DatabaseError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                        raise
                    self._set_aside()
                    return _result(self._connect(), sql, values)
            except sqlite3.Error as error:
                raise ResolverdError(f"{self._file}: {error}; check the disk's space and this user's access") from None

    def _connect(self) -> sqlite3.Connection:
        self.close()
        self.state.create()
        # Switching to WAL fails at once, whatever the timeout, if another process is doing the same.
        with locks.held(self.state.path / "ledger.lock"):
            if not self._file.exists():
                if self.was_lost():
                    self._loss_marker.touch()
                # A write-ahead log that outlived its database would be replayed into the new one.
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._file}{suffix}").unlink(missing_ok=True)
                os.close(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600))
            self._inode = self._current_inode()
            connection = sqlite3.connect(self._file, timeout=10, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(connection)
            except BaseException:
                connection.close()
                raise
        self._connection = connection
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = self._version(connection)
        # Without it, SQLite's syncs stop at the drive's cache on macOS. Elsewhere it does nothing.
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")
        # A report writes some thirty pages, so the default would stop to sync the ledger for one in thirty.
        connection.execute("PRAGMA wal_autocheckpoint = 4000")
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {'; '.join(statements)}; PRAGMA user_version = {number}; COMMIT")

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise UsageError(f"{self._file}: schema {version} is from a newer resolverd; upgrade this one")
        # One statement, since another process may be making our tables, and it sets the version with them.
        if not version and connection.execute(_FOREIGN_TABLES).fetchone():
            raise UsageError(f"{self._file}: is another program's database; set state_dir to a folder of its own")
        return version

    def _set_aside(self) -> None:
        self.close()
        with locks.held(self.state.path / "ledger.lock"):
            if self._inode == self._current_inode():  # Otherwise another process has done it.
                aside = self._file.rename(f"{self._file}.damaged-{time.time():.0f}")
                self._loss_marker.touch()
                log.warning("ledger-replaced", cause="it was damaged", kept_as=aside)

    def _current_inode(self) -> int | None:
        try:
            return os.stat(self._file).st_ino
        except FileNotFoundError:
            return None


def _result(connection: sqlite3.Connection, sql: str, values: Sequence[object]) -> _Result:
    cursor = connection.execute(sql, values)
    return _Result(cursor.fetchall(), cursor.rowcount > 0, cursor.lastrowid)
