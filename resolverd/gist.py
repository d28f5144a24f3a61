"""What follows from a report's text alone. It is worked out when the report is queued, and kept for its turn."""

from dataclasses import dataclass

from resolverd import smoke
from resolverd.config.playbook import Nomination, nominate
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import may_take
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.report import Report


@dataclass(frozen=True, slots=True)
class Gist:
    """Holds for one `Repo`. A repo whose settings or playbooks change is a new one, and its reports are queued anew."""

    # Of all the fields that went into it, since a report can be edited while it waits.
    checksum: int
    # Whatever files their `exists` asks for, since those come and go.
    nominations: tuple[Nomination, ...]
    fingerprint: str


def gist_of(repo: Repo, report: Report, earlier: Gist | None = None) -> Gist:
    checksum = hash((report.message, report.trace, report.category, report.severity, report.reported_root))
    if earlier and earlier.checksum == checksum:
        return earlier
    playbooks = [smoke.smoke_playbook()] if report.message == smoke.MESSAGE and repo.trusted else repo.playbooks
    nominations = nominate(playbooks, report)
    usable = (each for each in nominations if not (kind := each.playbook.fixer) or may_take(repo, kind, report))
    return Gist(checksum, tuple(usable), fingerprint(report, repo.path))
