"""Examines each repo: whether we can work there, and whether the programs that it needs can be run."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import psutil

from resolverd.config.playbook import FIXER_KINDS
from resolverd.config.repos import Repo, Setup
from resolverd.config.settings import CLOUD, CLOUD_KEY, GITHUB_TOKENS
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.agents.fixer import Fixer, has_own, is_set_up, own_fixer
from resolverd.fixes.checks.discover import repo_checks
from resolverd.operations.doctor.finding import Finding, fail, from_error, ok, warn
from resolverd.reports.folder.directories import PENDING, RESOLVED, TOP
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import open_paths, read_report
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.gitdir import git_dir
from resolverd.util.process.environment import inherited
from resolverd.util.text import decode

# A command may start with one of these keywords and builtins, which are not programs.
_SHELL_WORDS = shlex.split(
    "! . : [ { case cd command eval exec exit export for if set source test trap ulimit umask unset until while"
)


def examine_repo(area: str, setup: Setup, repo: Repo) -> Iterator[Finding]:
    if not repo.resolving:
        yield ok(area, "resolving is turned off in its foundation-config.yaml")
        return
    if not repo.trusted:
        yield warn(area, "not trusted, so its reports fail", f"resolverd trust {shlex.quote(str(repo.path))}")
    elif setup.is_paused(repo.path):
        yield warn(area, "paused, so its reports wait", "resolverd resume")
    yield from examine_files(area, repo)
    if repo.trusted:
        yield from _examine_checks(area, repo)


def examine_files(area: str, repo: Repo) -> Iterator[Finding]:
    """Examines what each checkout has of its own: its playbooks and its report folder."""
    yield from (from_error(area, why) for why in repo.refused_playbooks)
    if folder := open_folder(repo.report_folder, repo.path):
        with folder:
            yield from _examine_folder(area, folder)
    elif not os.access(repo.path, os.R_OK | os.X_OK):
        yield fail(area, f"{repo.path} cannot be read", "give this user access to it")


def examine_fixers(repo: Repo, ledger: Ledger) -> Iterator[Finding]:
    for fixer in _fixers(repo):
        program = fixer.command if fixer.preset else program_of(fixer.command)
        if fixer.is_cloud and not fixer.variables.get(CLOUD_KEY):
            yield fail("agent", f"{CLOUD_KEY} is not set", "put it in the env_file")
        elif program and not find_program(program, repo.path):
            cause = "is not executable" if os.path.exists(repo.path / program) else "was not found"
            place = repo.path / program if "/" in program else program
            yield fail(fixer.kind, f"{place} {cause}", "install it, chmod +x it, or correct it in the config")
        elif why := ledger.budget.obstacle(fixer.allowance, time.time()):
            yield warn(fixer.kind, f"unavailable: {why}", "mend the cause, then: resolverd resume")
        else:
            yield _missing_credentials(fixer) or ok(
                fixer.kind, f"{program or ('its key' if fixer.is_cloud else 'its command')} is there"
            )
    has_token = inherited(GITHUB_TOKENS).keys() & set(GITHUB_TOKENS) or shutil.which("gh")
    if repo.settings.land == "pr" and not has_token:
        yield fail("github", "`land: pr` has no token", "put GITHUB_TOKEN in the env_file, or install gh")


def keys_that_a_service_lacks(setup: Setup, repo: Repo) -> Iterator[Finding]:
    fixer = own_fixer(repo, "agent") if has_own(repo, "agent") else None
    if fixer and fixer.preset and not setup.variables.keys() & fixer.preset.keys:
        in_shell = [key for key in fixer.preset.keys if key in fixer.variables]
        if in_shell and (without := _missing_credentials(replace(fixer, variables={}))):
            message = f"{in_shell[0]} is in this shell but not in the env_file, so the service has no key"
            yield Finding(without.level, "agent", message, "run `resolverd service install` again")


def programs_needed(repo: Repo) -> Iterator[str]:
    """The programs that the repo's commands name without a path, and so find through PATH."""
    commands = [
        *repo_checks(repo).values(),
        *(repo.settings.after_land or ()),
        *(fixer.settings.command or "" for fixer in _fixers(repo)),
    ]
    yield from (program for program in map(program_of, commands) if program and "/" not in program)
    if (agent := repo.settings.agent) and agent.preset not in (None, CLOUD) and "/" not in (agent.executable or ""):
        yield os.path.basename(own_fixer(repo, "agent").command)


def program_of(command: str) -> str | None:
    """The first program that a shell command starts, or None if that cannot be told without running it."""
    try:
        word = next((word for word in shlex.split(command) if not re.match(r"\w+=", word)), "").rstrip(";")
    except ValueError:
        return None
    return None if not word or word in _SHELL_WORDS or re.search(r"[$`()<>|&;]", word) else os.path.expanduser(word)


def find_program(program: str, cwd: Path) -> str | None:
    return shutil.which(cwd / program if "/" in program else program)


def _fixers(repo: Repo) -> list[Fixer]:
    return [own_fixer(repo, kind) for kind in FIXER_KINDS if has_own(repo, kind)]


def _examine_folder(area: str, folder: Folder) -> Iterator[Finding]:
    folder.require_writable(TOP, PENDING, RESOLVED)
    for path in sorted(open_paths(folder)):
        try:
            read_report(folder, path)
        except (ResolverdError, OSError) as error:
            yield from_error(area, explain(error, folder.where(path)), "warn")
    if pid := _other_resolver(folder):
        message = f"another resolver is at work: {folder.where('watcher.pid')} names the live process {pid}"
        yield warn(area, message, "stop it, or both will act on each report")


def _other_resolver(folder: Folder) -> int | None:
    with contextlib.suppress(ResolverdError, ValueError, OverflowError, psutil.Error):
        if file := folder.read("watcher.pid", 100):
            watcher = psutil.Process(int(decode(file.data)))
            # A process younger than the file has only been given the same id.
            if watcher.status() != psutil.STATUS_ZOMBIE and watcher.create_time() < file.status.st_mtime + 5:
                return watcher.pid
    return None


def _examine_checks(area: str, repo: Repo) -> Iterator[Finding]:
    checks, has_fixer = repo_checks(repo), any(is_set_up(repo, kind) for kind in FIXER_KINDS)
    check_commands = {f"check {name}": command for name, command in checks.items()}
    after_land = {f"after_land step {number}": step for number, step in enumerate(repo.settings.after_land or (), 1)}
    for label, command in (check_commands | after_land).items():
        if (program := program_of(command)) and not find_program(program, repo.path):
            # A check that we only guessed at does not matter until there is a fixer.
            guessed = label in check_commands and repo.settings.checks is None and not has_fixer
            yield Finding(
                "warn" if guessed else "fail",
                area,
                f"{label} needs {program}, which cannot be run",
                "install it, or correct the command in the config",
            )
    if has_fixer and git_dir(repo.path) is None:
        yield fail(area, "not the root of a git repo, which a code fix needs", "run git init there")
    elif has_fixer and not checks:
        yield warn(area, "it has no checks, so no code fix can be proven", "set `checks` for it in the config")


def _missing_credentials(fixer: Fixer) -> Finding | None:
    """A finding if the agent has no key or login. Whether one works is not tested, since that would cost money."""
    preset = fixer.preset
    if preset is None or any(fixer.variables.get(key) for key in preset.keys):
        return None
    if any((Path.home() / path).exists() for path in preset.logins):
        return None
    # macOS keeps logins in the keychain, and these variables move them.
    moved = any(name.endswith(("_DIR", "_HOME")) for name in preset.variables if name in fixer.variables)
    sure = bool(preset.logins) and sys.platform != "darwin" and not moved
    remedy = f"log in with `{os.path.basename(fixer.command)}`, or put {preset.keys[0]} in the env_file"
    return Finding("fail" if sure else "warn", "agent", "no key or login was found", preset.login_remedy or remedy)
