"""What `run` needs of whoever makes a change, and the two that do so on this machine."""

import abc
import functools
from dataclasses import dataclass, replace

from resolverd.fixes.agents.local import LocalFixer
from resolverd.fixes.make_fix import in_workspace
from resolverd.fixes.remote.origin import RemoteBranch
from resolverd.fixes.request import FixRequest, Round, RunRound, Task
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.fixes.workspace.checkout import Position
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.runners.code_change.budget import PaidFixer
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.util.process.run import Command


@dataclass(frozen=True)
class Start:
    """What a change is made from."""

    request: FixRequest
    # Where git had the checkout, so that landing sees what has changed since.
    position: Position
    # That of a pull request to revise.
    branch: RemoteBranch | None = None


class Maker(abc.ABC):
    # It works on another machine, so it cannot have edited the checkout.
    is_elsewhere = False

    @abc.abstractmethod
    def rounds(self, context: FixContext, start: Start) -> tuple[FixRequest, RunRound]:
        """Returns the request with the rounds that are to be run here, and what runs one."""

    @property
    def will_call_back(self) -> bool:
        """Whether a round that says "later" was handed over, so that the poller wakes the report."""
        return self.is_elsewhere

    def earlier_start(self, context: FixContext) -> Start | None:
        """Returns what work that is under way was started from, if the change must be judged against that."""
        return None

    def keep_unjudged(self, context: FixContext) -> str:
        """Keeps a finished change that the checks here could not judge. Returns where, or nothing if there is none."""
        return ""


class RecipeMaker(Maker):
    """An isolated recipe."""

    def rounds(self, context: FixContext, start: Start) -> tuple[FixRequest, RunRound]:
        run_round = in_workspace(functools.partial(_run_steps, context), context.checkout)
        return replace(start.request, last_round=1), run_round


class LocalMaker(Maker):
    def __init__(self, attempt: Attempt, paid: PaidFixer) -> None:
        self._attempt, self._paid = attempt, paid

    def rounds(self, context: FixContext, start: Start) -> tuple[FixRequest, RunRound]:
        local = LocalFixer(self._paid.fixer, self._paid.timeout, self._attempt.scratch)
        return start.request, in_workspace(functools.partial(self._paid.run_here, local), context.checkout)


def _run_steps(context: FixContext, task: Task) -> Round:
    playbook = context.playbook
    run = task.runner.shell.run("run", Command.steps(playbook.run), playbook.timeout)
    if run.passed:
        return Round(summary=run.notes or playbook.description.strip())
    trouble = with_hint(f"run {run.how_ended}", run)
    return Round(summary=run.notes, trouble=trouble, tail=run.tail, failed=True, later=run.why_later)
