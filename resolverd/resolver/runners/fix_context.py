"""What making a change and landing it both need: the checkout, the checks, a bench, and somewhere to keep things."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change
from resolverd.fixes.checks.discover import checks_for
from resolverd.fixes.checks.run import CheckRunner
from resolverd.fixes.guard.rules import too_large
from resolverd.fixes.landing.branch import save_change
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.remote.origin import Origin, RemoteBranch
from resolverd.fixes.remote.pulls import Pulls
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.workspace import workspace_for
from resolverd.resolver.runners.attempt import Attempt


class FixContext:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.settings, job = attempt, attempt.repo.settings, attempt.job
        self.checkout = Checkout(attempt.repo, job.ledger.state, attempt.scratch, job.stop)
        self.records = FixStore(job.ledger.state, job.key)
        self.checks = checks_for(attempt.repo, attempt.report, attempt.playbook)
        # The report's own command, if it has one that we may run.
        self.reproduction = next((check for check in self.checks if check.kind.is_reproduction), None)

    @contextlib.contextmanager
    def bench(self) -> Iterator[CheckRunner]:
        shell = self.attempt.shell
        with workspace_for(self.checkout, self.settings.workspace, shell.owner) as workspace:
            yield CheckRunner(workspace, shell, self.settings, self.checks)

    def keep(self, change: Change, *, stands_alone: bool = True) -> str:
        attempt = self.attempt
        self.note_diff(change)
        return save_change(
            change,
            self.checkout,
            attempt.report,
            self.records,
            attempt.playbook.name,
            attempt.log.secrets,
            stands_alone,
        )

    def note_diff(self, change: Change) -> None:
        if not too_large(change):
            self.records.save_diff(self.attempt.log.scrub(change.trees.readable_diff(change.snapshot, change.tree)))

    def say(self, doing: str) -> None:
        """A run may outlast the waiter, who then prints whatever the notes say."""
        self.attempt.claim.say(f"Wait: resolverd is working on this. {self.attempt.playbook.name}: {doing}.")


@dataclass(frozen=True, slots=True)
class FixBase:
    # The tree that the change is proven against, and the one that its maker starts from.
    snapshot: str
    start: str
    # For a request: the PR's branch, what was asked, and about which lines.
    pull: RemoteBranch | None = None
    request: str = ""
    about: str = ""


def find_ground(shop: FixContext) -> FixBase:
    attempt, git = shop.attempt, shop.checkout.user_trees.git
    if not (wanted := attempt.handle.get("request")):
        snapshot = shop.checkout.snapshot()
        return FixBase(snapshot, snapshot)
    pull, origin = Pulls(attempt.job.ledger.state).of(attempt.repo.path, attempt.report), Origin(git)
    request = next((each for each in pull.requests if each.id == wanted), None) if pull else None
    if not pull or not request or not (tip := origin.fetch(pull.branch)):
        raise ResolverdError("the pull request's branch is gone")
    # People may have pushed to the branch, or merged its base into it.
    base = origin.merge_base(tip, origin.fetch(pull.base_branch) or pull.base) or pull.base
    attempt.remember(tip=tip)
    snapshot, start = (git.text("rev-parse", f"{commit}^{{tree}}") for commit in (base, tip))
    return FixBase(snapshot, start, RemoteBranch(pull.branch, tip), request.text, request.where)
