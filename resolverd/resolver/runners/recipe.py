"""Runs a recipe in the checkout: see the fault, run the steps, see it gone."""

import contextlib

from resolverd.reports.notes import NOT_RETRIED
from resolverd.reports.outcome import Proof
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Declined, Done, Failed, Later, Result, Uncovered
from resolverd.resolver.runners.own_command import own_command, run_own_command, symptom_in
from resolverd.resolver.runners.steps import await_worker, is_packaged_step, postpone, quoted, run_when, sentences
from resolverd.shell import CommandResult
from resolverd.util.process.run import Command


def run_recipe(attempt: Attempt) -> Result:
    playbook = attempt.playbook
    # An earlier run saw the fault and was cut short. If it got far enough, `when` would now decline a finished fix.
    if attempt.progress.seen_failing and playbook.verify and _verify(attempt).passed:
        return _conclude(attempt, notes="it did not finish, but the fault is gone.")
    if playbook.verify and attempt.has_fixed_another() and _verify(attempt).passed:
        return _conclude(attempt, notes="it had run for another report since this one was filed.")
    if playbook.verify and attempt.was_tried_before_retry() and _verify(attempt).passed:
        return _conclude(attempt, notes="it was not needed again, since the fault is gone.")
    if refusal := run_when(attempt) or _see_the_fault(attempt):
        return refusal
    run = attempt.run("run", Command.steps(playbook.run), leave_running=playbook.leave_running)
    if why := run.why_later:
        return postpone(attempt.progress.since, why, run.tail)
    if not run.passed:
        return _failed(f"run {run.how_ended}", run)
    with contextlib.ExitStack() as cleanup:
        if playbook.leave_running:
            assert run.tree
            cleanup.callback(run.tree.end)
        if playbook.verify and not (verified := _verify(attempt)).passed:
            return _failed(f"it ran, but verify then {verified.how_ended}", verified, run.notes)
        result = _conclude(attempt, run.notes)
        if not isinstance(result, Failed) and playbook.leave_running:
            attempt.disown_servers()
            cleanup.pop_all()
        return result


def _see_the_fault(attempt: Attempt) -> Declined | Later | None:
    """Runs `verify` and the report's own command before anything is changed, and saves how they ended."""
    must_verify = attempt.playbook.verify and not attempt.progress.seen_failing
    if must_verify and (verified := _verify(attempt)).passed:
        why = verified.notes or "its verify passes already, so this is not the fault that it mends"
        return Declined(why, is_aside=is_packaged_step(attempt.playbook.verify or ""))
    if later := await_worker(attempt):
        return later
    if must_verify:
        attempt.save(seen_failing=True)
    if attempt.progress.reproduced is None and (command := own_command(attempt)):
        attempt.save(reproduced=not run_own_command(attempt, command).passed)
    return None


def _conclude(attempt: Attempt, notes: str) -> Done | Failed | Uncovered:
    """Runs the report's own command, which has the last word. Any `verify` has failed and then passed."""
    playbook, command = attempt.playbook, own_command(attempt)
    what = notes or playbook.description.strip()
    proof, evidence = Proof.NONE, []
    if playbook.verify:
        proof = Proof.REPRODUCED
        evidence.append("The playbook's verify failed before and passes now.")
    if command is None:
        if not playbook.verify:
            evidence.append("The fix is unverified: the playbook exited 0, but it has no verify.")
        evidence.append(NOT_RETRIED)
    elif not (retried := run_own_command(attempt, command)).passed:
        if playbook.verify and retried.output.strip():
            why = f"{what or 'its verify passes now.'} Then {quoted(command)} {retried.how_ended}."
            return Uncovered(why, symptom_in(retried.output))
        return _failed(f"it ran, but {quoted(command)} then {retried.how_ended}", retried, notes)
    elif attempt.progress.reproduced:
        proof = Proof.REPRODUCED
        evidence.append(f"{quoted(command)} failed before and passes now.")
    else:
        proof = proof if playbook.verify else Proof.CHECKED
        evidence.append(f"{quoted(command)} passes, though we never saw it fail.")
    what = f"Ran the playbook {playbook.name}{f': {what}' if what else '.'}"
    return Done(proof, what, " ".join(evidence), conclusive=command is not None)


def _verify(attempt: Attempt) -> CommandResult:
    assert attempt.playbook.verify
    return attempt.run("verify", Command(attempt.playbook.verify))


def _failed(why: str, run: CommandResult, earlier_notes: str = "") -> Failed:
    return Failed(sentences(why, earlier_notes, run.notes), run.digest)
