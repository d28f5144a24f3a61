"""One row, and one log, for each time a playbook was started on a report."""

import contextlib
import os
import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import ResolverdError
from resolverd.redact import redact
from resolverd.state.ledger.database import Database
from resolverd.util.text import one_line


@dataclass(frozen=True, slots=True)
class AttemptRow:
    playbook: str
    started_at: float
    ended_at: float | None
    # None while it runs.
    result: str | None
    detail: str | None
    log: Path


class Attempts:
    def __init__(self, database: Database) -> None:
        self._database, self._state = database, database.state

    def begin(self, key: str, repo: Path, error_id: str, playbook: str) -> Path:
        """Records the start of an attempt, and returns the path for its log."""
        number = self._database.insert(
            "INSERT INTO attempts (key, repo, error_id, playbook, started_at) VALUES (?, ?, ?, ?, ?)",
            (key, os.fsencode(repo), one_line(redact(error_id)), playbook, time.time()),
        )
        return self._state.folder("logs") / f"{key}-{number}.log"

    def end(self, key: str, result: str, detail: str) -> None:
        """Closes the report's open attempt. Errors are ignored, since the report's outcome matters more."""
        with contextlib.suppress(ResolverdError, OSError):
            self._database.execute(
                "UPDATE attempts SET ended_at = ?, result = ?, detail = ? WHERE key = ? AND result IS NULL",
                (time.time(), result, one_line(detail, 500), key),
            )

    def of(self, key: str) -> list[AttemptRow]:
        rows = self._database.read(
            "SELECT id, playbook, started_at, ended_at, result, detail FROM attempts WHERE key = ? ORDER BY id", (key,)
        )
        logs = self._state.path / "logs"
        return [AttemptRow(row[1], row[2], row[3], row[4], row[5], logs / f"{key}-{row[0]}.log") for row in rows]

    def results(self) -> list[tuple[str, str, str]]:
        """Returns the report key, playbook and result of each attempt that has ended."""
        return self._database.read("SELECT key, playbook, result FROM attempts WHERE result IS NOT NULL")

    def repos(self) -> list[Path]:
        return [Path(os.fsdecode(repo)) for (repo,) in self._database.read("SELECT DISTINCT repo FROM attempts")]

    def move(self, old: Path, new: Path) -> None:
        self._database.execute_if_exists("UPDATE attempts SET repo = ? WHERE repo = ?", (bytes(new), bytes(old)))

    def untouched_since(self, repo: Path, moment: float) -> set[str]:
        """Returns the keys of the repo's reports that have had no attempt since then."""
        sql = "SELECT key FROM attempts WHERE repo = ? GROUP BY key HAVING max(started_at) < ?"
        return {key for (key,) in self._database.read(sql, (os.fsencode(repo), moment))}

    def forget(self, keys: Collection[str]) -> None:
        """Deletes the reports' attempts, logs and fixes. Files are found by name, in case the ledger was lost."""
        if not keys:
            return
        for key, log in self._state.own_attempt_logs():
            if key in keys:
                log.unlink(missing_ok=True)
        for key in keys:
            shutil.rmtree(self._state.path / "changes" / key, ignore_errors=True)
            self._database.execute_if_exists("DELETE FROM attempts WHERE key = ?", (key,))
