"""Works out what `once` would do, without running a command or writing anything."""

import time
from dataclasses import dataclass

from resolverd.config.builtin_playbooks import CHECKUP
from resolverd.config.repos import Repo, Setup
from resolverd.errors import ResolverdError, explain
from resolverd.operations.find import FoundReport, each_folder
from resolverd.reports import policy
from resolverd.reports.folder.claim_file import peek
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.read import FiledReport, open_paths, read_report
from resolverd.reports.policy import Need, Wait
from resolverd.resolver.decision import decide
from resolverd.resolver.gather import gather_facts
from resolverd.state.ledger.ledger import Ledger


@dataclass(frozen=True, slots=True)
class PlannedAction:
    found: FoundReport
    # run, archive, wait, no-playbook or untrusted.
    action: str
    # In the order they would be tried. Their `when` and `verify` are commands, so any may yet decline.
    playbooks: tuple[str, ...] = ()


def preview(setup: Setup, ledger: Ledger) -> tuple[list[PlannedAction], list[str]]:
    steps: list[PlannedAction] = []
    problems: list[str] = []
    for repo, folder in each_folder(setup, list(setup.listings().values()), problems):
        problems += repo.refused_playbooks
        try:
            paths = open_paths(folder) if repo.resolving and not setup.is_paused(repo.path) else []
        except OSError as error:
            paths = []
            problems.append(explain(error, folder.path))
        for path in paths:
            try:
                if (filed := read_report(folder, path)) and (step := _step(repo, folder, filed, ledger)):
                    steps.append(step)
            except (ResolverdError, OSError) as error:
                problems.append(explain(error, folder.where(path)))
    steps.sort(
        key=lambda step: (policy.rank(step.found.filed.report, step.found.filed.filed_at), step.found.filed.path)
    )
    return steps, problems


def _step(repo: Repo, folder: Folder, filed: FiledReport, ledger: Ledger) -> PlannedAction | None:
    claim, found = peek(folder, filed.report.digest), FoundReport(repo, filed)
    now = time.time()
    decision = decide(gather_facts(folder, repo, filed, claim.record if claim else None, ledger, now), now)
    if decision.need is Need.NOTHING or (isinstance(decision.need, Wait) and filed.report.status.finished):
        return None
    if (claim and claim.held) or isinstance(decision.need, Wait):
        return PlannedAction(found, "wait")
    if decision.need is Need.MOVE:
        return PlannedAction(found, "archive")
    left = (each.playbook for each in decision.plan.remaining(decision.progress))
    # Every report gets the checkup, so listing it would say nothing of this one.
    names = tuple(playbook.name for playbook in left if playbook is not CHECKUP)
    return PlannedAction(found, "run" if names else "no-playbook" if repo.trusted else "untrusted", names)
