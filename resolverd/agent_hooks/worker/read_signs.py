"""Gathers a checkout's signs, by which the hook can pass over its next failures without the worker."""

import os

from resolverd.agent_hooks.signs import Signs, stamps_of, words_in
from resolverd.agent_hooks.worker.checkout import Checkout
from resolverd.agent_hooks.worker.diagnose import examine, is_news
from resolverd.checkup.any_repo import known_errors
from resolverd.config.playbook_loader import REPO_PLAYBOOKS, playbook_files
from resolverd.operations.find import open_ledger
from resolverd.recipes.context import RecipeContext
from resolverd.recipes.shared.node_project import LOCKFILES
from resolverd.reports.fingerprint import normalised
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.reports.report import make_report
from resolverd.state.known_answers import index_archives

# The hook compares each failure with these, so their number bounds its time.
_NEWEST_ANSWERS = 1000
_DECLARING = (*LOCKFILES, "uv.lock", "poetry.lock", "pyproject.toml", "requirements*.txt")


def read_signs(checkout: Checkout) -> Signs:
    setup, repo = checkout.setup, checkout.repo
    files = [setup.config.file, setup.trusted.file, setup.paused.file, repo.path / FOUNDATION_FILE]
    if not checkout.may_act:
        return Signs(stamps=stamps_of(map(os.fspath, files)))
    with open_ledger(setup) as ledger:
        if not checkout.is_watched:
            index_archives([repo], ledger.history)
        answers = [each.message for each in ledger.answers.newest(_NEWEST_ANSWERS) if is_news(each, repo)]
    folders = [*repo.settings.playbook_dirs, repo.path / REPO_PLAYBOOKS]
    files += [*folders, *(file for folder in folders for file in playbook_files(folder)), repo.report_folder / RESOLVED]
    files += [setup.state.ledger_file.with_name(setup.state.ledger_file.name + ending) for ending in ("", "-wal")]
    ctx = RecipeContext(repo.path, make_report({"error_message": ""}, "none.json"))
    declaring = ctx.git("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in _DECLARING)).stdout.split("\0")[:-1]
    installed = (ctx.root / os.path.dirname(path) / "node_modules" for path in declaring)
    files += [*(ctx.root / path for path in declaring), *installed, *ctx.root.glob(".venv/lib/*/site-packages")]
    recipes = [each for each in repo.playbooks if each.mends_known_error]
    return Signs(
        stamps=stamps_of(map(os.fspath, files)),
        packaged_patterns=[*known_errors.PATTERNS, *(each.match.message or "" for each in recipes if each.is_packaged)],
        own_patterns=[each.match.message or "" for each in recipes if not each.is_packaged],
        # A repeat of the error has these words too, unlike those in a time or an id.
        answered=[sorted(found) for each in answers if (found := words_in(each) & words_in(normalised(each)))],
        is_outdated=any(each.is_loaded and each.fixable for each in examine(repo, None).findings),
    )
