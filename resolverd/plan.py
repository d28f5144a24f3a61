"""Which playbooks a report would climb through, and where the next one runs."""

from dataclasses import dataclass
from enum import Enum, auto

from resolverd.playbook import Nomination, nominate
from resolverd.progress import Progress
from resolverd.report import Report, short_hash
from resolverd.repos import Repo


class Lane(Enum):
    # Answers that need no command. They have a thread of their own, so that a no never waits behind a slow recipe.
    ANSWER = auto()
    RECIPE = auto()


@dataclass(frozen=True, slots=True)
class Plan:
    nominations: tuple[Nomination, ...]
    # Changes whenever a report that we could not try deserves another look.
    basis: str

    def remaining(self, progress: Progress | None) -> list[Nomination]:
        tried = {each.playbook for each in progress.tried} if progress else set()
        return [each for each in self.nominations if each.playbook.name not in tried]

    def next(self, progress: Progress | None) -> Nomination | None:
        return next(iter(self.remaining(progress)), None)

    def lane(self, progress: Progress | None) -> Lane:
        return Lane.RECIPE if self.next(progress) else Lane.ANSWER


def make_plan(repo: Repo, report: Report) -> Plan:
    nominations = tuple(filter(None, (nominate(playbook, report, repo.path) for playbook in repo.playbooks)))
    circumstances = [str(repo.trusted), *(each.playbook.digest for each in nominations)]
    if nominations:
        circumstances.append(repr(repo.settings.model_dump(exclude_defaults=True, exclude={"retention_days"})))
    return Plan(nominations, short_hash(*circumstances))
