"""One row for each outcome that a report has had, and for each retry. Rows are never changed."""

import time
from typing import Any, NamedTuple

from resolverd.redact import redact
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.report import Report, Status
from resolverd.state.ledger.database import Database
from resolverd.util.text import one_line
from resolverd.util.times import parse_time

# In a statement whose first value is a report's key.
_LAST_ATTEMPT = "(SELECT coalesce(max(id), 0) FROM attempts WHERE key = ?1)"
_LAST_EVENT = "(SELECT max(id) FROM events WHERE key = ?1)"


class Event(NamedTuple):
    key: str
    at: float
    # "pending" for a retry.
    status: str
    reason: str | None = None
    decision: str | None = None
    playbook: str | None = None
    resolved_by: str | None = None
    duplicate_of: str | None = None
    # The number of the attempt that it follows, or 0. Times cannot order them, since a report states its own.
    after_attempt: int = 0

    @property
    def is_retry(self) -> bool:
        return self.status == Status.PENDING

    def agrees_with(self, status: str, reason: str | None) -> bool:
        return (self.status, self.reason) == (status, known_reason(status, reason))


_COLUMNS = ", ".join(Event._fields)


def known_reason(status: str, reason: str | None) -> str | None:
    """Anybody can write a report's reason, and leave it there when they change the status."""
    return reason if status == Status.FAILED and reason in list(Reason) else None


def outcome_in(report: Report, key: str, written_at: float) -> Event:
    """Returns the outcome that a finished report states. It cannot have come after the file was written."""

    def text(value: object) -> str | None:
        return one_line(redact(value), 100) if isinstance(value, str) and value else None

    reason = known_reason(report.status, report.reason)
    # What we wrote of a failure says nothing of a resolution that somebody made of it.
    block = report.resolver if bool(reason) == bool(report.reason) else {}
    return Event(
        key,
        min(parse_time(report.fields.get(f"{report.status}_at")) or written_at, written_at),
        report.status,
        reason,
        decision=text(block.get("decision")),
        playbook=text(block.get("playbook")),
        resolved_by=text(report.fields.get("resolved_by")),
        duplicate_of=text(block.get("duplicate_of")),
    )


class Events:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, key: str) -> list[Event]:
        return self._select("key = ?", key)

    def by_report(self) -> dict[str, list[Event]]:
        found: dict[str, list[Event]] = {}
        for event in self._select("1"):
            found.setdefault(event.key, []).append(event)
        return found

    def add_outcome(self, key: str, outcome: Outcome, now: float) -> None:
        by = None if outcome.reason else outcome.by
        self._add_unless_repeated(
            Event(
                key, now, outcome.status, outcome.reason, outcome.decision, outcome.playbook, by, outcome.duplicate_of
            )
        )

    def add_retry(self, key: str) -> None:
        self._add_unless_repeated(Event(key, time.time(), Status.PENDING))

    def add_stated(self, key: str, report: Report, written_at: float) -> None:
        """Adds the outcome in a report's file, unless that is the last one, or the file was read before the last."""
        self._add(outcome_in(report, key, written_at), "(status = ?3 AND reason IS ?4) OR at > ?9", written_at)

    def _add_unless_repeated(self, event: Event) -> None:
        self._add(event, f"status = ?3 AND reason IS ?4 AND decision IS ?5 AND after_attempt >= {_LAST_ATTEMPT}")

    def _add(self, event: Event, unless_last: str, *values: Any) -> None:
        """One statement, since a worker and whoever reads its report may both be recording the same outcome."""
        self._database.execute_if_exists(
            f"""INSERT INTO events ({_COLUMNS}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, {_LAST_ATTEMPT}
            WHERE EXISTS (SELECT 1 FROM reports WHERE key = ?1)
            AND NOT EXISTS (SELECT 1 FROM events WHERE id = {_LAST_EVENT} AND ({unless_last}))""",
            (*event[:-1], *values),
        )

    def _select(self, where: str, *values: Any) -> list[Event]:
        rows = self._database.read(f"SELECT {_COLUMNS} FROM events WHERE {where} ORDER BY id", values)
        return [Event(*row) for row in rows]
