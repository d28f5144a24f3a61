"""What a person is told of a report: why it stands as it does, and what to do next. Its notes are for the reporter."""

from dataclasses import dataclass

from resolverd.redact import redact
from resolverd.reports.report import Report
from resolverd.util.text import one_line


@dataclass(frozen=True, slots=True)
class Advice:
    # A few words in place of the status, such as "fix to review".
    state: str
    # One line each, redacted. Either may be empty.
    why: str
    next_step: str
    # The action that is the next step, if one is: accept, retry or dismiss.
    action: str


def advice_for(report: Report) -> Advice:
    return Advice(report.reason or report.status, one_line(redact(report.notes)), "", "")


def headline_of(report: Report) -> str:
    """Returns the line of the message that says what the error is, redacted."""
    return one_line(redact(report.message), 240)
