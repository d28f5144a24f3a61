"""Which playbooks a report would climb through, and where the next one runs."""

from dataclasses import dataclass
from enum import Enum, auto

from resolverd import smoke
from resolverd.fixers import may_take
from resolverd.playbook import Nomination, nominate
from resolverd.progress import Progress
from resolverd.report import Report, short_hash
from resolverd.repos import Repo

# The stages of a code change that come after its proof. Both need the checkout, and neither a fixer.
LANDING, MERGED = "landing", "merged"


class Lane(Enum):
    # Answers that need no command. They have a thread of their own, so that a no never waits behind a slow recipe.
    ANSWER = auto()
    RECIPE = auto()
    # Hooks and agents.
    FIXER = auto()


@dataclass(frozen=True, slots=True)
class Plan:
    nominations: tuple[Nomination, ...]
    # Changes whenever a report that we could not try deserves another look.
    basis: str

    def remaining(self, progress: Progress | None) -> list[Nomination]:
        tried = {each.playbook for each in progress.tried} if progress else set()
        if progress and any(each.final for each in progress.tried):
            return []
        left = [each for each in self.nominations if each.playbook.name not in tried]
        # The one under way stays first, whatever a reload has put before it.
        return sorted(left, key=lambda each: progress is None or each.playbook.name != progress.playbook)

    def next(self, progress: Progress | None) -> Nomination | None:
        return next(iter(self.remaining(progress)), None)

    def lane(self, progress: Progress | None) -> Lane:
        nomination = self.next(progress)
        if nomination is None:
            return Lane.ANSWER
        proven = progress and progress.playbook == nomination.playbook.name and progress.handle.get("stage")
        return Lane.FIXER if nomination.playbook.fixer and not proven else Lane.RECIPE


def make_plan(repo: Repo, report: Report) -> Plan:
    playbooks = [smoke.smoke_playbook()] if report.message == smoke.MESSAGE and repo.trusted else repo.playbooks
    usable = (each for each in playbooks if each.fixer is None or may_take(repo, each.fixer, report))
    nominations = tuple(filter(None, (nominate(playbook, report, repo.path) for playbook in usable)))
    circumstances = [str(repo.trusted), *(each.playbook.digest for each in nominations)]
    if nominations:
        circumstances.append(repr(repo.settings.model_dump(exclude_defaults=True, exclude={"retention_days"})))
    return Plan(nominations, short_hash(*circumstances))
