"""Gathers a checkout's signs, by which the hook can pass over its next failures without the worker."""

import os
import re
from pathlib import Path

from resolverd.agent_hooks.signs import Signs, stamps_of, words_in
from resolverd.agent_hooks.worker.checkout import Checkout
from resolverd.agent_hooks.worker.diagnose import examine, is_news
from resolverd.checkup.any_repo import known_errors
from resolverd.checkup.context import CheckupContext
from resolverd.config.playbook_loader import REPO_PLAYBOOKS, playbook_files
from resolverd.operations.find import open_ledger
from resolverd.recipes.shared.node_project import LOCKFILES
from resolverd.reports.fingerprint import normalised
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.state.known_answers import index_archives

# The hook compares each failure with these, so their number bounds its time.
_NEWEST_ANSWERS = 1000
_SHOWN_AS_ANY_ERROR = ("other-copy", "lfs-pointers")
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
    ctx = CheckupContext.of(repo.path, None)
    inner = [re.escape(f"{ctx.relative(each)}/") for each in ctx.other_checkouts if ctx.folders_up(each)]
    recipes = [each for each in repo.playbooks if each.mends_known_error]
    return Signs(
        stamps=stamps_of(map(os.fspath, [*files, *_dependency_files(ctx)])),
        patterns=[*inner, *known_errors.PATTERNS, *(each.match.message or "" for each in recipes if each.is_packaged)],
        own_patterns=[each.match.message or "" for each in recipes if not each.is_packaged],
        # A repeat of the error has these words too, unlike those in a time or an id.
        answered=[sorted(found) for each in answers if (found := words_in(each) & words_in(normalised(each)))],
        is_unsound=any(each.is_loaded or each.kind in _SHOWN_AS_ANY_ERROR for each in examine(repo, None).findings),
    )


def _dependency_files(ctx: CheckupContext) -> list[Path]:
    """Returns what changes when dependencies are declared or installed."""
    listed = ctx.git("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in _DECLARING)).stdout
    declaring = [ctx.root / path for path in listed.split("\0")[:-1]]
    return [*declaring, *(each.with_name("node_modules") for each in declaring), *ctx.root.glob("*env/lib/*/site-*")]
