"""Notifications waiting to be sent. They outlive the process, and each is sent at least once."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from resolverd.state.ledger.database import Database
from resolverd.util.times import DAY

# A sent notification is kept this long so that a repeat is recognised. An unsent one is stale by then.
_KEPT_SECONDS = 7 * DAY


@dataclass(frozen=True, slots=True)
class Notification:
    number: int
    target: str
    message: Mapping[str, str]
    tries: int


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, target: str, once_per: str, message: Mapping[str, str], now: float) -> None:
        """Adds a notification, once for each `once_per`. If its target has asked for a pause, it waits too."""
        self._database.execute(
            """INSERT OR IGNORE INTO outbox (target, once_per, message, made_at, not_before) VALUES (?1, ?2, ?3, ?4,
            (SELECT coalesce(max(not_before), 0) FROM outbox WHERE target = ?1 AND sent_at IS NULL AND held))""",
            (target, once_per, json.dumps(message), now),
        )

    def take(self, targets: Collection[str], now: float, lease: float) -> Notification | None:
        """Leases the oldest notification that is due. No other process takes it while the lease lasts."""
        due = self._database.read(
            """SELECT id, target, message, tries FROM outbox WHERE sent_at IS NULL AND not_before <= ?1
            AND target IN (SELECT value FROM json_each(?2)) ORDER BY id LIMIT 1""",
            (now, json.dumps(list(targets))),
        )
        for number, target, message, tries in due:
            sql = "UPDATE outbox SET not_before = ?, tries = tries + 1 WHERE id = ? AND tries = ? AND sent_at IS NULL"
            if self._database.execute(sql, (now + lease, number, tries)):
                return Notification(number, target, json.loads(message), tries + 1)
        return None

    def mark_sent(self, notification: Notification, now: float) -> None:
        self._database.execute("UPDATE outbox SET sent_at = ?, error = NULL WHERE id = ?", (now, notification.number))

    def put_back(self, notification: Notification, until: float, error: str, *, whole_target: bool) -> None:
        self._database.execute(
            """UPDATE outbox SET not_before = ?1, error = ?2, held = ?3
            WHERE sent_at IS NULL AND (id = ?4 OR (?3 AND target = ?5))""",
            (until, error, whole_target, notification.number, notification.target),
        )

    def unsent(self, targets: Collection[str]) -> tuple[int, str | None]:
        """Returns the number of unsent notifications, and the latest error."""
        sql = "SELECT target, error FROM outbox WHERE sent_at IS NULL ORDER BY id"
        errors = [error for target, error in self._database.read(sql) if target in targets]
        return len(errors), next(filter(None, reversed(errors)), None)

    def prune(self, now: float) -> None:
        self._database.execute_if_exists("DELETE FROM outbox WHERE made_at < ?", (now - _KEPT_SECONDS,))
