"""The parts of a playbook that mean the same for every runner."""

import time

from resolverd.reports import policy
from resolverd.reports.outcome import Reason
from resolverd.resolver.runners.attempt import Attempt
from resolverd.resolver.runners.base import Declined, Failed, Later
from resolverd.shell import CommandResult
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines, one_line


def ask_when(attempt: Attempt) -> Declined | Failed | None:
    when = attempt.playbook.when
    if when is None or (asked := attempt.run("when", Command(when))).passed:
        return None
    if asked.code is None:
        return Failed(sentences(f"when {asked.how_ended}", asked.notes), asked.tail)
    return Declined(asked.notes or last_lines(asked.output, 1) or f"its condition does not hold: {quoted(when)}")


def later(attempt: Attempt, ran: CommandResult) -> Later | Failed:
    why = ran.notes or last_lines(ran.output, 1) or "it asked to be run later"
    at = policy.retry_time(attempt.claim.progress.since, time.time())
    if at is None:
        return Failed(f"still not ready when the reporter's wait ran out: {why}", ran.tail, Reason.UNAVAILABLE)
    return Later(at, why)


def sentences(*parts: str) -> str:
    """One to a line, since some end in a command or a path that a full stop would spoil."""
    return "\n  ".join(filter(None, parts))


def quoted(command: object) -> str:
    return f"`{one_line(str(command), 100)}`"
