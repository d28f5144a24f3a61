"""One row, and one log, for each time a playbook was started on a report."""

import contextlib
import os
import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resolverd.errors import ResolverdError
from resolverd.redact import redact
from resolverd.state.ledger.database import Database
from resolverd.util.text import one_line

# In place of a playbook's name, for the rebuild after a fix is taken back.
UNDO = "undo"
# In place of a sandbox's name, for an attempt that could have had one.
NO_SANDBOX = "none"


@dataclass(frozen=True, slots=True)
class AttemptRow:
    playbook: str
    started_at: float
    ended_at: float | None
    # None while it runs.
    result: str | None
    detail: str | None
    log: Path
    # For a failure: a value of `Reason`.
    reason: str | None
    number: int
    # None for one that ran no fixer, and none of a fixer's code.
    sandbox: str | None = None
    # The name of the worker whose change it judged.
    worker: str | None = None


class AttemptResult(NamedTuple):
    number: int
    key: str
    playbook: str
    result: str
    reason: str | None


class Attempts:
    def __init__(self, database: Database) -> None:
        self._database, self._state = database, database.state

    def begin(self, key: str, repo: Path, error_id: str, playbook: str) -> Path:
        """Records the start of an attempt, and returns the path for its log."""
        # A report that was cancelled after a kill has an attempt that nobody ended.
        self.end(key, "interrupted", "resolverd was killed")
        number = self._database.insert(
            "INSERT INTO attempts (key, repo, error_id, playbook, started_at) VALUES (?, ?, ?, ?, ?)",
            (key, os.fsencode(repo), one_line(redact(error_id)), playbook, time.time()),
        )
        return self._state.folder("logs") / f"{key}-{number}.log"

    def end(self, key: str, result: str, detail: str, reason: str | None = None) -> None:
        """Closes the report's open attempt. Errors are ignored, since the report's outcome matters more."""
        with contextlib.suppress(ResolverdError, OSError):
            self._database.execute(
                "UPDATE attempts SET ended_at = ?, result = ?, detail = ?, reason = ? WHERE key = ? AND result IS NULL",
                (time.time(), result, one_line(detail, 500), reason, key),
            )

    def record_sandbox(self, key: str, name: str) -> None:
        self._database.execute("UPDATE attempts SET sandbox = ? WHERE key = ? AND result IS NULL", (name, key))

    def record_worker(self, key: str, name: str) -> None:
        self._database.execute("UPDATE attempts SET worker = ? WHERE key = ? AND result IS NULL", (name, key))

    def of(self, key: str) -> list[AttemptRow]:
        columns = "playbook, started_at, ended_at, result, detail, reason, id, sandbox, worker"
        rows = self._database.read(f"SELECT {columns} FROM attempts WHERE key = ? ORDER BY id", (key,))
        logs = self._state.path / "logs"
        return [
            AttemptRow(playbook, start, end, result, detail, logs / f"{key}-{number}.log", reason, number, *where)
            for playbook, start, end, result, detail, reason, number, *where in rows
        ]

    def results(self) -> list[tuple[str, str, str]]:
        """Returns the report key, playbook and result of each attempt that has ended."""
        return self._database.read("SELECT key, playbook, result FROM attempts WHERE result IS NOT NULL")

    def results_with_pruned(self) -> list[AttemptResult]:
        """Returns how each attempt ended, oldest first, for as long as the ledger remembers its report."""
        columns = "id, key, playbook, result, reason"
        sql = f"SELECT {columns} FROM attempts WHERE result IS NOT NULL UNION SELECT {columns} FROM pruned_attempts"
        return [AttemptResult(*row) for row in self._database.read(f"{sql} ORDER BY id")]

    def repos(self) -> list[Path]:
        return [Path(os.fsdecode(repo)) for (repo,) in self._database.read("SELECT DISTINCT repo FROM attempts")]

    def move(self, old: Path, new: Path) -> None:
        self._database.execute_if_exists("UPDATE attempts SET repo = ? WHERE repo = ?", (bytes(new), bytes(old)))

    def untouched_since(self, repo: Path, moment: float) -> set[str]:
        """Returns the keys of the repo's reports that have had no attempt since then."""
        sql = "SELECT key FROM attempts WHERE repo = ? GROUP BY key HAVING max(started_at) < ?"
        return {key for (key,) in self._database.read(sql, (os.fsencode(repo), moment))}

    def forget(self, keys: Collection[str]) -> None:
        """Deletes the reports' logs, fixes and attempts, but for how each attempt ended.

        Files are found by name, in case the ledger was lost.
        """
        if not keys:
            return
        for key, log in self._state.own_attempt_logs():
            if key in keys:
                log.unlink(missing_ok=True)
        for key in keys:
            shutil.rmtree(self._state.path / "changes" / key, ignore_errors=True)
            self._database.execute_if_exists(
                """INSERT OR IGNORE INTO pruned_attempts SELECT id, key, playbook, result, reason FROM attempts
                WHERE key = ?1 AND result IS NOT NULL AND EXISTS (SELECT 1 FROM reports WHERE key = ?1)""",
                (key,),
            )
            self._database.execute_if_exists("DELETE FROM attempts WHERE key = ?", (key,))
