"""Known answers and recurrences, in words for a brief or for notes."""

import os

from resolverd.ledger.answers import Answer
from resolverd.ledger.history import Entry
from resolverd.ledger.ledger import Ledger
from resolverd.reports.report import Report
from resolverd.util.text import one_line
from resolverd.util.times import format_time

_MOST = 3


def known_answers(ledger: Ledger, report: Report, key: str) -> list[str]:
    places = (report.affected_files, report.affected_modules)
    return list(map(_told, ledger.answers.find(report.message, places, limit=_MOST, besides=key)))


def recurrence(earlier: Entry) -> str:
    by = f"by {earlier.playbook}" if earlier.playbook else "by hand"
    when = format_time(earlier.finished_at or 0)
    return (
        f"Regressed: {earlier.error_id} ({earlier.key[:8]}) was this error, resolved {by} at {when}. That did not hold."
    )


def _told(answer: Answer) -> str:
    entry = answer.entry
    where = one_line(os.path.basename(os.fsdecode(entry.repo)))
    return f"{entry.error_id} in {where} ({answer.likeness}; {answer.label}): {one_line(entry.notes or '', 600)}"
