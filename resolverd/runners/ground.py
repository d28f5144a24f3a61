"""What a change is made on: a snapshot of the checkout or, for a request on a pull request, that PR's branch."""

from dataclasses import dataclass

from resolverd.errors import ResolverdError
from resolverd.fixes.remote.origin import Origin, Pushed
from resolverd.fixes.remote.pulls import Pulls
from resolverd.runners.workshop import Workshop


@dataclass(frozen=True, slots=True)
class Ground:
    # The tree that the change is proven against, and the one that its maker starts from.
    snapshot: str
    start: str
    # For a request: the PR's branch, what was asked, and about which lines.
    pull: Pushed | None = None
    request: str = ""
    about: str = ""


def find_ground(shop: Workshop) -> Ground:
    attempt, git = shop.attempt, shop.checkout.theirs.git
    if not (wanted := attempt.handle.get("request")):
        snapshot = shop.checkout.snapshot()
        return Ground(snapshot, snapshot)
    pull, origin = Pulls(attempt.job.ledger.state).of(attempt.repo.path, attempt.report), Origin(git)
    request = next((each for each in pull.requests if each["id"] == wanted), None) if pull else None
    if not pull or not request or not (tip := origin.fetch(pull.branch)):
        raise ResolverdError("the pull request's branch is gone")
    # People may have pushed to the branch, or merged its base into it.
    base = origin.merge_base(tip, origin.fetch(pull.base_branch) or pull.base) or pull.base
    attempt.remember(tip=tip)
    snapshot, start = (git.text("rev-parse", f"{commit}^{{tree}}") for commit in (base, tip))
    return Ground(snapshot, start, Pushed(pull.branch, tip), request["text"], request["where"])
