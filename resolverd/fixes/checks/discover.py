"""Finds the checks for a report: the repo's, the report's own command, and the playbook's verify."""

import os
import shlex
from collections.abc import Sequence

from resolverd.config.playbook import Playbook
from resolverd.config.repos import Repo
from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.defaults.found import BUILD, Found
from resolverd.fixes.checks.defaults.package_scripts import package_json, scripts_in
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.spelling import plainly_spelt
from resolverd.reports.report import Report
from resolverd.util.process.run import Command
from resolverd.util.spelling import real_path

__all__ = ["BUILD", "checks_for", "own_checks", "package_json", "permitted_command", "repo_checks", "scripts_in"]


def checks_for(repo: Repo, report: Report, playbook: Playbook) -> list[Check]:
    """Returns the repo's checks, then the report's own command if it is not one of them, then the playbook's verify."""
    reported = permitted_command(report.reproduce, repo)
    checks = own_checks(repo, reported)
    if reported and all(check.command != reported for check in checks):
        checks.append(Check("reproduce", kinds.REPRODUCE, reported, repo.settings.check_timeout))
    if playbook.verify:
        # Going by the command, not by where the playbook's file is, covers a user's copy too.
        kind = kinds.PACKAGED_VERIFY if "$_RESOLVERD_PYTHON" in playbook.verify else kinds.VERIFY
        checks.append(Check("verify", kind, Command(playbook.verify), playbook.timeout))
    return checks


def own_checks(repo: Repo, reported: Command | None = None) -> list[Check]:
    """Returns the repo's checks. A chain that is the report's own command is run whole, in place of its steps."""
    found, checks = _find(repo), []
    results = {name: each.results or "" for name, each in (repo.settings.checks or {}).items()}
    for name, script in _in_order(found.keeping_whole(reported.script) if reported else found.checks).items():
        kind = kinds.REPORTED_REPO_CHECK if Command(script) == reported else kinds.REPO_CHECK
        timeout = repo.settings.check_timeout
        checks.append(Check(f"check {name}", kind, Command(script), timeout, name == BUILD, results.get(name, "")))
    return checks


def repo_checks(repo: Repo) -> dict[str, str]:
    """Returns the checks that the config names, else those that the repo's files suggest, as commands by name."""
    return _in_order(_find(repo).checks)


def permitted_command(words: Sequence[str], repo: Repo) -> Command | None:
    """Returns the repo's check that the report's command is a spelling of, or the command if it is allowed."""
    if not words:
        return None
    found = _find(repo)
    for check in (*found.checks.values(), *found.usual):
        if plainly_spelt(words) == plainly_spelt(_split(check)):
            return Command(check)  # The user's own text, which may need a shell.
    for prefix in map(_split, repo.settings.allow_reproduce):
        rest = words[len(prefix) :]
        if prefix and list(words[: len(prefix)]) == prefix and all(_is_path_in(repo, word) for word in rest):
            return Command.argv(words)
    return None


def _find(repo: Repo) -> Found:
    if repo.settings.checks is None:
        # It brings in the recipes' knowledge of projects, which an idle run never needs.
        from resolverd.fixes.checks.defaults.repo import default_checks

        return default_checks(repo)
    return Found({name: each.command for name, each in repo.settings.checks.items()})


def _in_order(checks: dict[str, str]) -> dict[str, str]:
    # The build comes first, since tests often run what it makes.
    return dict(sorted(checks.items(), key=lambda check: check[0] != BUILD))


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _is_path_in(repo: Repo, word: str) -> bool:
    if word.startswith(("-", "@", "+")) or not os.path.exists(repo.path / word):
        return False
    path = real_path(repo.path / word)
    # A reporter writes what is in the report folder, and an interpreter would run it.
    return path.is_relative_to(repo.path) and not path.is_relative_to(real_path(repo.report_folder))
