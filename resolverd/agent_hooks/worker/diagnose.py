"""Finds what resolverd knows of a failure, before anything is filed or changed."""

import contextlib
from dataclasses import dataclass

from resolverd.agent_hooks.worker.checkout import Checkout
from resolverd.agent_hooks.worker.words import CAUSES
from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Examination, Finding, Request
from resolverd.checkup.mend import check_up
from resolverd.config.builtin_playbooks import CHECKUP
from resolverd.config.playbook import Playbook
from resolverd.config.repos import Repo
from resolverd.operations.find import open_ledger
from resolverd.recipes.context import RecipeContext
from resolverd.recipes.steps import find_step
from resolverd.reports.report import Report
from resolverd.reports.variant import variant_of
from resolverd.resolver.plan import make_plan
from resolverd.state.ledger.answers import bears_on
from resolverd.state.ledger.history import HistoryEntry

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/*.txt")
# By kind of finding, where an edit can bring it about. A dependency that was just typed in may be a wrong name, and
# is not ours to install outside the agent's sandbox.
_DECLARED_IN = {
    "node-lockfile": ("package.json",),
    **dict.fromkeys(("python-dependencies", "python-environment", "project-not-installed"), _PYTHON_MANIFESTS),
}
# An edit to a file that the error names can bring these about.
_OF_THE_CODE = ("letter-case", "ignored-file", "missing-folder", "not-executable", "unset-variable", "migrations")


@dataclass(frozen=True)
class Diagnosis:
    # A fault outside the agent's own work, to which the error points.
    cause: Finding | None
    can_mend: bool
    # Our own examination shows the fault. Otherwise only a playbook's pattern speaks for it.
    is_seen: bool = False
    # Uncommitted edits may have brought the fault about, so it is work in progress.
    is_of_edits: bool = False


def diagnose(repo: Repo, report: Report) -> Diagnosis:
    found = examine(repo, report)
    if _is_of_edits(CheckupContext.of(repo.path, report), found.findings):
        return Diagnosis(None, can_mend=False, is_of_edits=True)
    first = next((each for each in found.findings if each.is_cause or (each.is_loaded and each.fixable)), None)
    cause = first if first and first.kind in CAUSES else None
    recipes = [each.playbook for each in make_plan(repo, report).matches]
    # Our own recipes match many errors of an agent's own, so they are asked first. A user's pattern is believed.
    is_seen = found.can_mend or any(_would_run(each, repo, report) for each in recipes if each.is_packaged)
    return Diagnosis(cause, can_mend=is_seen or any(not each.is_packaged for each in recipes), is_seen=is_seen)


def examine(repo: Repo, report: Report | None) -> Examination:
    request = Request(playbooks=tuple(repo.packaged_playbooks))
    return check_up(repo.path, report, request) if repo.has_checkup else Examination()


def _is_of_edits(ctx: CheckupContext, findings: list[Finding]) -> bool:
    """Whether a file that can bring about one of the causes has uncommitted edits, or is new."""
    kinds = {each.kind for each in findings if each.is_cause or each.is_loaded}
    paths = [f":(glob)**/{name}" for kind in kinds for name in _DECLARED_IN.get(kind, ())]
    if not kinds.isdisjoint(_OF_THE_CODE):
        paths += [f":(literal){ctx.relative(each)}" for each in ctx.files if each.is_file()]
    return bool(paths and ctx.git("--no-optional-locks", "status", "--porcelain", "--", *paths).stdout)


def _would_run(recipe: Playbook, repo: Repo, report: Report) -> bool:
    def passes(step: str) -> bool:
        with contextlib.suppress(Exception):  # As in a step's own process, any error is a no.
            find_step(recipe.name.replace("-", "_"), step)(RecipeContext(repo.path, report))
            return True
        return False

    return passes("when") and not passes("verify")


def known_answer(checkout: Checkout, report: Report) -> HistoryEntry | None:
    with open_ledger(checkout.setup) as ledger:
        found = ledger.answers.find(report.message, limit=10)
    variant = variant_of(report, checkout.repo.path)
    same = (each.entry for each in found if bears_on(each, report.message))
    return next(
        (each for each in same if is_news(each, checkout.repo) and each.known_variant.agrees_with(variant)), None
    )


def is_news(answer: HistoryEntry, repo: Repo) -> bool:
    """What the recipes once mended has just been looked for, and a command that came to pass tells nothing."""
    is_ours = answer.playbook in (CHECKUP.name, *(each.name for each in repo.playbooks if each.mends_known_error))
    return not is_ours and not answer.regressed_by and bool(answer.playbook or not answer.proof)
