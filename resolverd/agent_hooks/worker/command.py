"""What follows from a command that an agent ran: its reports are closed, or its failure is mended or explained."""

import io
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from resolverd.agent_hooks import sift
from resolverd.agent_hooks.calls import CommandCall
from resolverd.agent_hooks.command_line import Step, steps_of
from resolverd.agent_hooks.memory import Memory
from resolverd.agent_hooks.signs import Signs
from resolverd.agent_hooks.worker import words
from resolverd.agent_hooks.worker.checkout import Checkout, checkout_at
from resolverd.agent_hooks.worker.diagnose import Diagnosis, diagnose, known_answer
from resolverd.agent_hooks.worker.read_signs import read_signs
from resolverd.errors import UsageError
from resolverd.operations.retries import close_reports, record_retry
from resolverd.reporter.compose import compose
from resolverd.reporter.earlier_failures import open_reports_of
from resolverd.reporter.filing import write_report
from resolverd.reporter.from_log import draft_from_log
from resolverd.reporter.lookup import find_nearby
from resolverd.reporter.settings import settings_for
from resolverd.reporter.siblings import repo_around
from resolverd.reporter.surroundings import surroundings_of
from resolverd.reporter.waiting import ReportLocation, reread, wait_for
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.report import Report, Status


def look_at_command(call: CommandCall, conversation: Memory, deadline: float, say: Callable[[str], None]) -> str:
    """Returns what to tell the agent. `say` gives what to tell it instead if the time runs out."""
    steps = steps_of(call.line, call.cwd)
    if not (root := repo_around(Path(steps[0].cwd))):
        return ""
    checkout, retry = checkout_at(root), sift.retry_of(call, steps)
    signs = _remember(checkout)
    retried = find_nearby(error_id, root) if (error_id := conversation.take(retry)) else None
    steps = [step for step in steps if repo_around(Path(step.cwd)) == root]
    if not checkout.may_act:
        return ""
    _close_reports(checkout, sift.passed(call, steps), retried if sift.passed(call, steps) == steps else None)
    suspects = sift.suspects(call, steps)
    if not suspects or not (retried or signs.are_in(call.output)) or not (report := _report_of(call, suspects, root)):
        return ""

    error, diagnosis = fingerprint(report, root), diagnose(checkout.repo, report)
    earlier = find_nearby(error_id, root) if (error_id := conversation.get(f"report {error}")) else None
    status = earlier.report.status if earlier else None
    if status is Status.FAILED:
        return ""
    if diagnosis.can_mend or (status and not status.finished):
        if time.monotonic() > deadline:  # The agent could not be told to keep out of the way.
            return ""
        filed = earlier if earlier and status and not status.finished else _file(report, root)
        conversation.put(f"report {error}", filed.report.error_id)
        conversation.put(retry, filed.report.error_id)
        say(words.still_mending(filed.report))
        return _tell_outcome(checkout, _resolve(checkout, filed, deadline).report, diagnosis, conversation)
    if retried and retried == earlier:
        record_retry(checkout.setup, retried, call.code or 1, report.trace)
    answer = None if diagnosis.cause else known_answer(checkout, report)
    told = words.explained(diagnosis.cause) if diagnosis.cause else words.answered(answer) if answer else ""
    return told if told and conversation.is_first(told) else ""


def _remember(checkout: Checkout) -> Signs:
    """Leaves what the hook needs in order to pass over this checkout's next calls by itself."""
    root = str(checkout.repo.path)
    memory = sift.memory_of(root)
    if (entry := sift.folder_entry(root)) and memory.get(entry) is None:
        memory.put(entry, str(checkout.repo.report_folder))
    if (signs := Signs.recall(memory)) is None:
        (signs := read_signs(checkout)).remember(memory)
    return signs


def _close_reports(checkout: Checkout, passed: list[Step], retried: ReportLocation | None) -> None:
    """`retried` is the report after which the agent was to run this command again."""
    plain = (step for step in passed if not step.has_variables)
    reports = [each for step in plain for each in open_reports_of(step.words, Path(step.cwd), checkout.repo.path)]
    if retried and retried.report.status is Status.RESOLVED:
        record_retry(checkout.setup, retried, 0, "")
    elif retried and retried not in reports:
        reports.append(retried)
    close_reports(checkout.setup, reports)


def _report_of(call: CommandCall, suspects: list[Step], root: Path) -> Report | None:
    """Returns the report that would be filed, or None if the output shows no failure.

    It has no `reproduce`, so that nobody runs the agent's command.
    """
    first, cwd = suspects[0], Path(suspects[0].cwd)
    line = " && ".join(shlex.join(step.words) for step in suspects)
    try:
        printed = io.BytesIO(call.output.encode("utf-8", "replace"))
        draft = draft_from_log(printed, cwd, f"`{line}` exited {call.code}" if call.code else None)
    except UsageError:
        return None
    environment = surroundings_of(first.words, call.code or 0, cwd, root)
    draft = replace(draft, command=line, environment=environment, extra={"recipes_only": True})
    return compose(draft, settings_for(root, root), cwd=cwd, source=root, target=root)


def _file(report: Report, root: Path) -> ReportLocation:
    return write_report(report, root, settings_for(root, root))[0]


def _resolve(checkout: Checkout, filed: ReportLocation, deadline: float) -> ReportLocation:
    settings = settings_for(filed.repo, filed.repo)
    if checkout.is_watched:
        return wait_for(filed, deadline - time.monotonic(), settings.poll_interval())
    from resolverd.daemon.once import resolve_one
    from resolverd.daemon.signals import Signals

    with Signals(reload_on_hangup=False) as signals:
        resolve_one(checkout.setup, signals, filed, settings.timeout(None))
    return reread(filed) or filed


def _tell_outcome(checkout: Checkout, report: Report, diagnosis: Diagnosis, conversation: Memory) -> str:
    if not report.status.finished:
        return words.still_mending(report)
    if report.status is Status.RESOLVED:
        playbook = next(
            (each for each in checkout.repo.playbooks if each.name == report.resolver.get("playbook")), None
        )
        return words.mended(report, playbook, diagnosis.cause)
    # With no playbook named, all declined, and the error may be the agent's own after all.
    if not report.resolver.get("playbook") and not diagnosis.cause:
        return ""
    return words.not_mended(report, diagnosis.cause)
