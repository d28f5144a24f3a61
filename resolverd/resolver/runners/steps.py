"""The parts of a playbook that mean the same for every runner."""

import time

from resolverd.recipes import OTHER_FAULT
from resolverd.reports import policy
from resolverd.reports.outcome import Reason
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Declined, Failed, Later
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines, one_line


def run_when(attempt: Attempt) -> Declined | Failed | None:
    """Runs the playbook's `when`. Returns None if it has none, or if that passes."""
    when = attempt.playbook.when
    if when is None or (run := attempt.run("when", Command(when))).passed:
        return None
    if run.code is None:
        return Failed(sentences(f"when {run.how_ended}", run.notes), run.tail)
    why = run.notes or last_lines(run.output, 1) or f"its condition does not hold: {quoted(when)}"
    return Declined(why, is_aside=run.code == OTHER_FAULT and is_packaged_step(when))


def is_packaged_step(command: str) -> bool:
    """Whether it runs a step of one of our recipes, also from a user's copy of its playbook."""
    return "$_RESOLVERD_PYTHON" in command


def await_worker(attempt: Attempt) -> Later | None:
    """Sends the report back to the queue if its playbook was only being asked whether it declines, and did not."""
    if not attempt.may_only_decline:
        return None
    # With the playbook saved as under way, it is not asked ahead of its turn again.
    attempt.save()
    return Later(time.time(), "it takes this error, and waits for a free worker")


def postpone(since: float, why: str, output: str) -> Later | Failed:
    """Returns the result for a command that asked to be run later, by exit code 75."""
    at = policy.retry_time(since, time.time())
    if at is None:
        return Failed(f"still not ready when the reporter's wait ran out: {why}", output, Reason.UNAVAILABLE)
    return Later(at, why)


def sentences(*parts: str) -> str:
    """Joins them one to a line, since some end in a command or a path that a full stop would spoil."""
    return "\n  ".join(filter(None, parts))


def quoted(command: object) -> str:
    return f"`{one_line(str(command), 100)}`"
