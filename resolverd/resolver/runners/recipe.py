"""A shell recipe in the live checkout: see the fault, run the steps, see it gone."""

import contextlib
import os

from resolverd.fixes.checks.discover import permitted_command
from resolverd.reports.outcome import NOT_RETRIED, Proof
from resolverd.resolver.runners.attempt import Attempt
from resolverd.resolver.runners.base import Declined, Done, Failed, Result, Uncovered
from resolverd.resolver.runners.steps import ask_when, later, quoted, sentences
from resolverd.shell import CommandResult
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines


def run_recipe(attempt: Attempt) -> Result:
    playbook = attempt.playbook
    # An earlier run saw the fault and was cut short. If it got far enough, `when` would now decline a finished fix.
    if attempt.handle.get("seen_failing") and playbook.verify and _verify(attempt).passed:
        return _judge(attempt, notes="it did not finish, but the fault is gone.")
    if playbook.verify and attempt.has_fixed_another() and _verify(attempt).passed:
        return _judge(attempt, notes="it had run for another report since this one was filed.")
    if obstacle := _look_before(attempt):
        return obstacle
    ran = attempt.run("run", Command.steps(playbook.run), leave_running=playbook.leave_running)
    if ran.code == os.EX_TEMPFAIL:
        return later(attempt, ran)
    if not ran.passed:
        return _failed(f"run {ran.how_ended}", ran)
    with contextlib.ExitStack() as cleanup:
        if playbook.leave_running:
            cleanup.callback(ran.tree.end)
        if playbook.verify and not (verified := _verify(attempt)).passed:
            return _failed(f"it ran, but verify then {verified.how_ended}", verified, ran.notes)
        result = _judge(attempt, ran.notes)
        if not isinstance(result, Failed) and playbook.leave_running:
            attempt.disown_servers()
            cleanup.pop_all()
        return result


def _look_before(attempt: Attempt) -> Declined | Failed | None:
    playbook = attempt.playbook
    if obstacle := ask_when(attempt):
        return obstacle
    if playbook.verify and not attempt.handle.get("seen_failing"):
        if (verified := _verify(attempt)).passed:
            return Declined(verified.notes or "its verify passes already, so this is not the fault that it mends")
        attempt.remember(seen_failing=True)
    if attempt.claim.progress.reproduced is None and (command := _reproduction(attempt)):
        attempt.claim.save(reproduced=not attempt.run("reproduce", command).passed)
    return None


def _judge(attempt: Attempt, notes: str) -> Done | Failed | Uncovered:
    """`verify`, if there is one, has failed and then passed. The report's own command has the last word."""
    playbook, command = attempt.playbook, _reproduction(attempt)
    proof, evidence = Proof.NONE, []
    if playbook.verify:
        proof = Proof.REPRODUCED
        evidence.append("The playbook's verify failed before and passes now.")
    if command is None:
        if not playbook.verify:
            evidence.append("The fix is unverified: the playbook exited 0, but it has no verify.")
        evidence.append(NOT_RETRIED)
    elif not (retried := attempt.run("reproduce", command)).passed:
        failed = _failed(f"it ran, but {quoted(command)} then {retried.how_ended}", retried, notes)
        mended = f"{notes or playbook.description.strip() or 'its verify passes now.'} "
        mended += f"Then {quoted(command)} {retried.how_ended}."
        return (
            Uncovered(mended, last_lines(retried.output, 200, 1000))
            if playbook.verify and retried.output.strip()
            else failed
        )
    elif attempt.claim.progress.reproduced:
        proof = Proof.REPRODUCED
        evidence.append(f"{quoted(command)} failed before and passes now.")
    else:
        proof = proof if playbook.verify else Proof.CHECKED
        evidence.append(f"{quoted(command)} passes, though we never saw it fail.")
    what = notes or playbook.description.strip()
    return Done(
        proof,
        f"Ran the playbook {playbook.name}{f': {what}' if what else '.'}\n{' '.join(evidence)}",
        conclusive=command is not None,
    )


def _verify(attempt: Attempt) -> CommandResult:
    assert attempt.playbook.verify
    return attempt.run("verify", Command(attempt.playbook.verify))


def _reproduction(attempt: Attempt) -> Command | None:
    return permitted_command(attempt.report.reproduce, attempt.repo)


def _failed(why: str, ran: CommandResult, earlier_notes: str = "") -> Failed:
    return Failed(sentences(why, earlier_notes, ran.notes), ran.digest)
