"""One row for each report that resolverd has claimed or found. Rows outlive their reports."""

import json
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from resolverd.redact import redact
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.headline import headline
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Report, report_key
from resolverd.reports.variant import Variant, variant_in, variant_of
from resolverd.state.ledger.database import Database
from resolverd.state.ledger.events import Events
from resolverd.util.text import one_line, printable
from resolverd.util.worktrees import main_checkout

_LONGEST_MESSAGE, _LONGEST_NOTES = 1000, 20_000
# Older SQLites take 999 values to a statement.
MOST_NAMES = 500


class HistoryEntry(NamedTuple):
    key: str
    repo: bytes
    digest: str
    fingerprint: str
    error_id: str
    category: str
    message: str
    # JSON: the affected files, and the affected modules.
    places: str
    # By the reporter's clock.
    filed_at: float
    # By resolverd's clock. None for a report that somebody else resolved before it was claimed.
    first_seen: float | None
    finished_at: float | None
    # When the reporter first got an outcome. A retry does not change it.
    answered_at: float | None
    status: str | None
    reason: str | None
    playbook: str | None
    proof: str | None
    notes: str | None
    # The plan's hash: the patterns that matched the report and what they captured, and then its command.
    particulars: str | None
    # A person retried it, so it is neither a duplicate nor a recurrence.
    retried: bool
    # A fixer is working on it, and its duplicates wait.
    leads: bool
    duplicate_of: str | None
    regression_of: str | None
    regressed_by: str | None
    # What its notes told the reporter to do: a value of `NextStep`.
    next_step: str | None
    # JSON. None in a row from before schema 6.
    variant: str | None
    # The repo that its checkout is a worktree of, which nothing else shows once the worktree is removed.
    worktree_of: bytes | None = None
    # The line of the message that says what the error is. None in a row from before schema 7.
    headline: str | None = None

    @property
    def known_variant(self) -> Variant:
        return Variant.from_json(self.variant) if self.variant else variant_in(self.message)


_COLUMNS = ", ".join(HistoryEntry._fields)


class History:
    def __init__(self, database: Database) -> None:
        self._database, self._events = database, Events(database)

    def of(self, key: str | None) -> HistoryEntry | None:
        return self._one("key = ?", key)

    def latest_outcomes(self, repo: Path, error_fingerprint: str, besides: str) -> list[HistoryEntry]:
        """Returns the last reports of this error that a playbook was tried on, newest first, without duplicates."""
        where = "repo = ? AND fingerprint = ? AND duplicate_of IS NULL AND finished_at IS NOT NULL AND key != ?"
        where += " AND (reason IS NULL OR reason NOT IN ('no-playbook', 'untrusted', 'unavailable', 'dismissed'))"
        return self.select(f"{where} ORDER BY finished_at DESC LIMIT 20", os.fsencode(repo), error_fingerprint, besides)

    def ever_rejected(self, repo: Path, error_fingerprint: str, besides: str) -> list[HistoryEntry]:
        """Returns the reports of this error whose fix a person rejected, newest first, whatever became of them."""
        rejected_at = "(SELECT max(at) FROM events WHERE key = reports.key AND decision = 'rejected')"
        where = f"repo = ? AND fingerprint = ? AND key != ? AND {rejected_at} IS NOT NULL ORDER BY {rejected_at} DESC"
        return self.select(where, os.fsencode(repo), error_fingerprint, besides)

    def leaders(self, repo: Path, error_fingerprint: str) -> list[HistoryEntry]:
        """Returns the reports of this error that a fixer is working on."""
        return self.select("repo = ? AND fingerprint = ? AND leads", os.fsencode(repo), error_fingerprint)

    def names_being_fixed(self, repo: Path) -> list[str]:
        """Returns the file names of the reports that a fixer is working on, whatever their error."""
        sql = "SELECT name FROM reports WHERE repo = ? AND finished_at IS NULL AND leads"
        return [os.fsdecode(name) for (name,) in self._database.read(sql, (os.fsencode(repo),))]

    def names_retried(self, repo: Path, error_fingerprint: str) -> list[str]:
        """Returns the file names of the reports of this error that a person has retried, and that have not ended."""
        sql = "SELECT name FROM reports WHERE repo = ? AND fingerprint = ? AND finished_at IS NULL AND retried"
        return [os.fsdecode(name) for (name,) in self._database.read(sql, (os.fsencode(repo), error_fingerprint))]

    def resolved_since(self, repo: Path, error_fingerprint: str, moment: float) -> list[HistoryEntry]:
        where = "repo = ? AND fingerprint = ? AND duplicate_of IS NULL AND finished_at > ? AND status = 'resolved'"
        return self.select(f"{where} ORDER BY finished_at DESC LIMIT 20", os.fsencode(repo), error_fingerprint, moment)

    def fixed_since(self, repo: Path, moment: float, playbook: str | None = None) -> bool:
        """Whether anything, or that playbook, has resolved a report in the repo since then."""
        where = "repo = ? AND status = 'resolved' AND finished_at >= ?"
        if playbook is None:
            return self._one(where, os.fsencode(repo), moment) is not None
        return self._one(f"{where} AND playbook = ?", os.fsencode(repo), moment, playbook) is not None

    def paid_reports(self, repo: Path, error_fingerprint: str, since: float, besides: str) -> list[HistoryEntry]:
        """Returns the reports of this error that a fixer has worked on."""
        where = """key IN (SELECT key FROM runs WHERE kind IN ('hook', 'agent') AND started_at > ?)
            AND +repo = ? AND fingerprint = ? AND key != ? AND reason IS NOT 'unavailable'"""
        return self.select(where, since, os.fsencode(repo), error_fingerprint, besides)

    def named(self, name: str, *, whole: bool) -> list[HistoryEntry]:
        """Returns the reports whose key, error id or file name is that, or starts with that."""
        columns = ("key", "error_id", "CAST(name AS TEXT)")
        tests = (f"{each} IN (?1, ?1 || '.json')" if whole else f"instr({each}, ?1) = 1" for each in columns)
        return self.select(" OR ".join(tests), printable(name))

    def answered_by(self, key: str, closer: str, landed_at: float) -> set[str]:
        """Returns the keys of the reports that a report's fix answered.

        They are those that the playbook `closer` closed after it landed, if they were open then or are the same error;
        and the duplicates of any of these.
        """
        sql = """WITH closed AS (
                SELECT other.key FROM reports AS own JOIN reports AS other USING (repo)
                WHERE own.key = ?1 AND other.playbook = ?2 AND other.status = 'resolved' AND other.finished_at >= ?3
                AND (other.first_seen <= own.finished_at OR other.fingerprint = own.fingerprint)
            ) SELECT key FROM reports WHERE key != ?1 AND status IS NOT NULL
            AND (key IN closed OR duplicate_of IN closed OR duplicate_of = ?1)"""
        return {found for (found,) in self._database.read(sql, (key, closer, landed_at))}

    def record_seen(
        self,
        repo: Path,
        report: Report,
        first_seen: float | None,
        filed_at: float,
        error_fingerprint: str = "",
        *,
        written_at: float | None = None,
    ) -> str:
        """Adds a row for the report unless it has one, and returns its key. A fingerprint not given is computed.

        A finished report's outcome joins its events. `written_at` is the file's time, if it was read without its claim.
        """
        main, message = main_checkout(repo), redact(report.message[: 20 * _LONGEST_MESSAGE])
        key, error_fingerprint = report_key(repo, report.digest), error_fingerprint or fingerprint(report, repo)
        places = [
            [one_line(redact(each)) for each in part[:20]] for part in (report.affected_files, report.affected_modules)
        ]
        self._database.execute(
            """INSERT OR IGNORE INTO reports
            (key, repo, name, digest, fingerprint, error_id, category, message, places, filed_at, first_seen, variant,
            worktree_of, headline) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                *(key, os.fsencode(repo), os.fsencode(report.name), report.digest, error_fingerprint),
                *(one_line(redact(report.error_id)), report.category),
                *(one_line(message, _LONGEST_MESSAGE), json.dumps(places)),
                *(filed_at, first_seen, variant_of(report, repo).to_json(), main and bytes(main)),
                one_line(headline(message), 240),
            ),
        )
        if report.status.finished:
            self._events.add_stated(key, report, written_at or time.time())
        return key

    def lead(self, key: str) -> None:
        self._database.execute("UPDATE reports SET leads = 1 WHERE key = ?", (key,))

    def finish(self, key: str, outcome: Outcome, now: float, plan_hash: str | None = None) -> None:
        self._events.add_outcome(key, outcome, now)
        self.remember(key, outcome, now, plan_hash)

    def remember(self, key: str, outcome: Outcome, now: float, plan_hash: str | None = None) -> None:
        """Keeps an outcome as the answer for later reports. It is among the report's events already."""
        notes = printable(outcome.notes.text)[:_LONGEST_NOTES]
        self._database.execute(
            """UPDATE reports SET finished_at = ?1, answered_at = coalesce(answered_at, ?1),
            status = ?, reason = ?, playbook = ?, proof = ?, notes = ?, next_step = ?,
            particulars = ?, leads = 0, duplicate_of = ?, regression_of = coalesce(?, regression_of) WHERE key = ?""",
            (
                *(now, outcome.status, outcome.reason, outcome.playbook, outcome.proof, notes),
                *(outcome.notes.next_step, plan_hash, outcome.duplicate_of, outcome.regression_of, key),
            ),
        )
        if outcome.regression_of:
            self._database.execute("UPDATE reports SET regressed_by = ? WHERE key = ?", (key, outcome.regression_of))

    def reopen(self, key: str) -> None:
        sql = "UPDATE reports SET retried = 1, finished_at = NULL, status = NULL, reason = NULL WHERE key = ?"
        self._database.execute_if_exists(sql, (key,))
        self._events.add_retry(key)

    def follow_retry(self, key: str) -> None:
        """Records that the report is open again for another's retry, so that it may share that one's outcome."""
        self._database.execute_if_exists("UPDATE reports SET retried = 0 WHERE key = ?", (key,))
        self._events.add_retry(key)

    def move(self, old: Path, new: Path) -> None:
        """Gives a repo's rows its new path. Drops those learnt again from its archive before the move was known."""
        learnt_again = "repo = ?1 AND digest IN (SELECT digest FROM reports WHERE repo = ?2)"
        if self._one("repo = ?", bytes(old)):
            self._database.execute(f"DELETE FROM reports WHERE {learnt_again}", (bytes(new), bytes(old)))
            self._database.execute("UPDATE reports SET repo = ? WHERE repo = ?", (bytes(new), bytes(old)))
        sql = "UPDATE reports SET worktree_of = ? WHERE worktree_of = ?"
        self._database.execute_if_exists(sql, (bytes(new), bytes(old)))

    def repos(self) -> list[Path]:
        return [Path(os.fsdecode(repo)) for (repo,) in self._database.read("SELECT DISTINCT repo FROM reports")]

    def resolved_among(self, repo: Path, names: Collection[str]) -> set[str]:
        """Takes up to MOST_NAMES. The list is padded, since sqlite3 would cache a large statement for each length."""
        marks, padding = ", ".join("?" * MOST_NAMES), [None] * (MOST_NAMES - len(names))
        sql = f"SELECT name FROM reports WHERE repo = ? AND status = 'resolved' AND name IN ({marks})"
        rows = self._database.read(sql, [os.fsencode(repo), *map(os.fsencode, names), *padding])
        return {os.fsdecode(name) for (name,) in rows}

    def indexed_at(self) -> dict[str, float]:
        return {os.fsdecode(repo): at for repo, at in self._database.read("SELECT repo, at FROM indexed")}

    def note_indexed(self, repo: Path, moment: float) -> None:
        self._database.execute("INSERT OR REPLACE INTO indexed VALUES (?, ?)", (os.fsencode(repo), moment))

    def forget(self, key: str) -> None:
        self._database.execute_if_exists("DELETE FROM reports WHERE key = ?", (key,))

    def prune(self, before: float) -> None:
        last_event = "(SELECT max(at) FROM events WHERE key = reports.key)"
        sql = f"DELETE FROM reports WHERE coalesce(finished_at, {last_event}, first_seen, filed_at) < ?"
        self._database.execute_if_exists(sql, (before,))

    def select(self, where: str, *values: Any) -> list[HistoryEntry]:
        rows = self._database.read(f"SELECT {_COLUMNS} FROM reports WHERE {where}", values)
        return [HistoryEntry(*row) for row in rows]

    def _one(self, where: str, *values: Any) -> HistoryEntry | None:
        return next(iter(self.select(f"{where} LIMIT 1", *values)), None)
