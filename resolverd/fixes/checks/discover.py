"""Finds the checks for a report: the repo's, the report's own command, and the playbook's verify."""

import contextlib
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolverd.config.playbook import Playbook
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.spelling import plainly_spelt
from resolverd.reports.report import Report
from resolverd.util import jsonfile
from resolverd.util.process.run import Command
from resolverd.util.text import text_of

BUILD = "build"
_SCRIPTS = (BUILD, "typecheck", "type-check", "lint", "test")
_LOCKFILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
# What `npm init` writes is no test, a lint that fixes would edit the checkout, and a watch never ends.
_NO_CHECK = re.compile(r"no test specified|--(?:fix|write|apply|watch|watchAll)(?![\w=-])|prettier.* -w\b")
_PYTEST_SIGNS = {"pyproject.toml": "pytest", "setup.cfg": "[tool:pytest]", "tox.ini": "[pytest]"}


def checks_for(repo: Repo, report: Report, playbook: Playbook) -> list[Check]:
    """Returns the repo's checks, then the report's own command if it is not one of them, then the playbook's verify."""
    reported, timeout = permitted_command(report.reproduce, repo), repo.settings.check_timeout
    checks = []
    for name, script in repo_checks(repo).items():
        kind = kinds.REPORTED_REPO_CHECK if Command(script) == reported else kinds.REPO_CHECK
        checks.append(Check(f"check {name}", kind, Command(script), timeout, is_build=name == BUILD))
    if reported and all(check.command != reported for check in checks):
        checks.append(Check("reproduce", kinds.REPRODUCE, reported, timeout))
    if playbook.verify:
        # Going by the command, not by where the playbook's file is, covers a user's copy too.
        kind = kinds.PACKAGED_VERIFY if "$_RESOLVERD_PYTHON" in playbook.verify else kinds.VERIFY
        checks.append(Check("verify", kind, Command(playbook.verify), playbook.timeout))
    return checks


def repo_checks(repo: Repo) -> dict[str, str]:
    """Returns the checks that the config names, else those that the repo's files suggest, as commands by name."""
    checks = repo.settings.checks
    if checks is None:
        checks = _package_checks(repo.path)
        if stated := repo.foundation.bug_fix.test_commands:
            checks.pop("test", None)
            checks |= {"test" if number == 1 else f"test-{number}": each for number, each in enumerate(stated, 1)}
        elif _has_python_tests(repo.path):
            checks["pytest" if "test" in checks else "test"] = f"{_python_for(repo.path)} -m pytest -q"
    # The build comes first, since tests often run what it makes.
    return dict(sorted(checks.items(), key=lambda check: check[0] != BUILD))


def package_json(text: str | None) -> dict[str, Any]:
    with contextlib.suppress(ResolverdError):
        if isinstance(package := jsonfile.load((text or "").encode("utf-8", "replace"), "package.json"), dict):
            return package
    return {}


def scripts_in(root: Path) -> dict[str, str]:
    scripts = package_json(text_of(root / "package.json")).get("scripts")
    return {name: str(script) for name, script in scripts.items()} if isinstance(scripts, dict) else {}


def _package_checks(root: Path) -> dict[str, str]:
    pinned = str(package_json(text_of(root / "package.json")).get("packageManager")).partition("@")[0]
    by_lockfile = next((name for lockfile, name in _LOCKFILES.items() if (root / lockfile).exists()), "npm")
    manager = pinned if pinned in ("npm", *_LOCKFILES.values()) else by_lockfile
    scripts = scripts_in(root)
    return {
        name: f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
        for name in _SCRIPTS
        if name in scripts and not _NO_CHECK.search(scripts[name])
    }


def _has_python_tests(root: Path) -> bool:
    patterns = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py")
    configured = any(sign in text_of(root / name) for name, sign in _PYTEST_SIGNS.items())
    return configured or any(any(root.glob(pattern)) for pattern in patterns)


def _python_for(root: Path) -> str:
    for folder in (".venv", "venv"):
        if (root / folder / "bin/python").exists():
            return f"{folder}/bin/python"
    if (root / "uv.lock").exists():
        return "uv run --frozen python"
    if (root / "poetry.lock").exists():
        return "poetry run python"
    return "python3"


def permitted_command(words: Sequence[str], repo: Repo) -> Command | None:
    """Returns the repo's check that the report's command is a spelling of, or the command if it is allowed."""
    if not words:
        return None
    for check in repo_checks(repo).values():
        if plainly_spelt(words) == plainly_spelt(_split(check)):
            return Command(check)  # The user's own text, which may need a shell.
    for prefix in map(_split, repo.settings.allow_reproduce):
        rest = words[len(prefix) :]
        if prefix and list(words[: len(prefix)]) == prefix and all(_is_path_in(repo, word) for word in rest):
            return Command.argv(words)
    return None


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _is_path_in(repo: Repo, word: str) -> bool:
    if word.startswith(("-", "@", "+")) or not os.path.exists(repo.path / word):
        return False
    path = Path(os.path.realpath(repo.path / word))
    # A reporter writes what is in the report folder, and an interpreter would run it.
    return path.is_relative_to(repo.path) and not path.is_relative_to(os.path.realpath(repo.report_folder))
