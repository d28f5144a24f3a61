"""What follows from a command that an agent ran: its reports are closed, or its failure is mended or explained."""

import io
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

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
from resolverd.redact import without_homes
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
from resolverd.util.spelling import as_on_disk

# The checkup goes by these, and they hold no secret.
_TELLING_VARIABLES = ("PYTHONPATH", "NODE_PATH", "NODE_ENV")


def look_at_command(call: CommandCall, conversation: Memory, deadline: float, say: Callable[[str], None]) -> str:
    """Returns what to tell the agent. `say` gives what to tell it instead if the time runs out."""
    steps = steps_of(call.line, call.cwd)
    if not (root := repo_around(Path(steps[0].cwd))):
        return ""
    checkout, retry = checkout_at(root), sift.retry_of(call, steps)
    signs = _remember(checkout)
    retried = find_nearby(error_id, root) if (error_id := conversation.take(retry)) else None
    for step in steps:
        step.cwd = str(as_on_disk(step.cwd))
    steps = [step for step in steps if repo_around(Path(step.cwd)) == root]
    if not checkout.may_act:
        return ""
    passed = sift.passed(call, steps)
    _close_reports(checkout, passed, retried if passed == steps else None)
    suspects = sift.suspects(call, steps)
    if not suspects or not (retried or signs.are_in(call.output)) or not (report := _report_of(call, suspects, root)):
        return ""

    error, diagnosis = fingerprint(report, root), diagnose(checkout.repo, report)
    earlier = find_nearby(error_id, root) if (error_id := conversation.get(f"report {error}")) else None
    status = earlier.report.status if earlier else None
    if status is Status.FAILED or diagnosis.is_of_edits:
        return ""
    is_retry = retried == earlier and status is Status.RESOLVED
    # A fault that was seen gone, and is seen again, has come back. Twice, and the command itself may be removing it.
    if retried and is_retry and not (diagnosis.is_seen and conversation.is_first(f"back {error}")):
        if conversation.is_first(f"outcome {retried.report.error_id}"):
            # It was told to wait, and may not have: the command may have begun before the mend ended.
            conversation.put(retry, retried.report.error_id)
            return words.mended_meanwhile(retried.report)
        record_retry(checkout.setup, retried, call.code or 1, report.trace)
    elif diagnosis.can_mend or (status and not status.finished):
        if time.monotonic() > deadline:  # The agent could not be told to keep out of the way.
            return ""
        filed = earlier if earlier and status and not status.finished else _file(report, root)
        conversation.put(f"report {error}", filed.report.error_id)
        conversation.put(retry, filed.report.error_id)
        say(words.still_mending(filed.report))
        outcome = _resolve(checkout, filed, deadline).report
        if outcome.status.finished and time.monotonic() < deadline:
            conversation.put(f"outcome {outcome.error_id}", "")
        return _tell_outcome(checkout, outcome, diagnosis)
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
    plain = (step for step in passed if not step.variables)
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
    draft = replace(
        draft, command=line, environment=_surroundings(first, call.code or 0, root), extra={"recipes_only": True}
    )
    return compose(draft, settings_for(root, root), cwd=cwd, source=root, target=root)


def _surroundings(step: Step, code: int, root: Path) -> dict[str, Any]:
    """The hook has the agent's own variables. What the line changed is only noted, so that we run nothing with it."""
    facts = surroundings_of(step.words, code, Path(step.cwd), root)
    changed = {name: step.variables[name] for name in _TELLING_VARIABLES if name in step.variables}
    if step.venv:
        changed["VIRTUAL_ENV"] = step.venv
        for fact, name in (("program", step.words[0]), ("python", "python")):
            if "/" not in name and Path(step.venv, "bin", name).exists():
                facts[fact] = without_homes(f"{step.venv}/bin/{name}")
    variables = facts.get("variables", {}) | {name: without_homes(value) for name, value in changed.items()}
    return facts | {"variables": variables}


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


def _tell_outcome(checkout: Checkout, report: Report, diagnosis: Diagnosis) -> str:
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
