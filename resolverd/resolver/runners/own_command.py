"""Runs the report's own command in the checkout, for a recipe or the checkup."""

from resolverd.fixes.checks.discover import permitted_command
from resolverd.fixes.checks.rewrites import recall_rewrites
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.runners.steps import quoted
from resolverd.shell import CommandResult
from resolverd.util.process.run import Command
from resolverd.util.text import last_lines


def own_command(attempt: Attempt) -> Command | None:
    """Returns it if we may run it, unless the reporter will: that has the folder and the variables that count."""
    return None if attempt.retry_offer else permitted_command(attempt.report.reproduce, attempt.repo)


def run_own_command(attempt: Attempt, command: Command) -> CommandResult:
    with attempt.shell.checks_lock():
        if not recall_rewrites(attempt.ledger.state.workspace_home(attempt.repo.path)):
            return attempt.run("reproduce", command)
        # It brings in all the code for workspaces, which most recipes never need.
        from resolverd.fixes.landing.live import LiveCheckout

        with LiveCheckout.of(attempt.repo, attempt.ledger.state, attempt.scratch, attempt.shell).protected(
            quoted(command)
        ):
            return attempt.run("reproduce", command)


def symptom_in(output: str) -> str:
    """Returns as much of a failed retry's output as is matched against the playbooks."""
    return last_lines(output, 200, 1000)
