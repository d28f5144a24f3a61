"""`resolverd init`: finds the repos and agents on this machine, and writes the text of a first config."""

import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.discovery import PatternMatches, check_plain_folder, current_repo, is_pattern, is_repo
from resolverd.config.repos import Listing, Setup
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.fixes.agents.fixer import LOCAL_PRESETS, load_preset
from resolverd.fixes.checks.discover import repo_checks
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.prune import is_expired, unreadable_time
from resolverd.reports.folder.read import read_all
from resolverd.util.spelling import real_path
from resolverd.util.text import one_line
from resolverd.util.worktrees import main_checkout

_USUAL_FOLDERS = ("Projects", "projects", "code", "Code", "src", "dev", "repos", "Developer", "work")


@dataclass(frozen=True, kw_only=True)
class RepoSummary:
    path: Path
    checks: dict[str, str]
    # Finished reports that the first pruning would remove.
    expired: int = 0
    problem: str | None = None


def find_entries(folders: Sequence[str]) -> dict[str, list[Path]]:
    """Chooses the entries for the config's `repos`. Returns each with the repos that it matches now."""
    if not folders:
        here, around = Path.cwd(), current_repo()
        if around and around != Path.home():
            repo = main_checkout(around) or around
            return {str(repo): [repo]}
        usual = [str(real_path(Path.home() / name)) for name in _USUAL_FOLDERS]
        nearby = {} if here == Path.home() else _entries_in(str(here))
        entries = nearby or {
            entry: repos for folder in dict.fromkeys(usual) for entry, repos in _entries_in(folder).items()
        }
        if not entries:
            raise UsageError(f"{here}: no repos here or in the usual places; name a folder: resolverd init DIR")
        return entries
    entries = {}
    for folder in (os.path.abspath(os.path.expanduser(each)) for each in folders):
        if not is_pattern(folder) and not os.path.isdir(folder):
            raise UsageError(f"{folder}: not a folder; name a repo, or a folder of repos")
        if not is_pattern(folder) and not _entries_in(folder):
            check_plain_folder(Path(folder))
        # An empty folder is taken to be where repos will be cloned.
        entries |= _entries_in(folder) or {folder if is_pattern(folder) else f"{folder}/*": []}
    return entries


def inspect_repo(setup: Setup, path: Path) -> RepoSummary:
    """Finds the repo's checks and counts its expired reports, without running anything in it."""
    try:
        repo, now, expired = setup.repo(Listing(path, None, exact=False)), time.time(), 0
        if repo.resolving and (folder := open_folder(repo.report_folder, path)):
            with folder:
                days, reports = repo.settings.retention_days, read_all(folder, [])
                old = (each for each in reports if is_expired(each, days, now) and not unreadable_time(each.report))
                expired = len({each.report.digest for each in old})
        return RepoSummary(path=path, checks=repo_checks(repo), expired=expired)
    except (ResolverdError, OSError) as error:
        return RepoSummary(path=path, checks={}, problem=explain(error, path))


def agents_on_path() -> list[str]:
    # Only by the first name: Cursor's other, `agent`, could be anything.
    return [name for name in LOCAL_PRESETS if shutil.which(load_preset(name).executables[0])]


def config_text(
    entries: Sequence[str], summaries: Sequence[RepoSummary], *, trusted: bool, agent: str | None, keep_all: bool
) -> str:
    lines = ["# resolverd's config. `resolverd doctor` checks it.", ""]
    lines += ["# A pattern also finds later repos. Those need: resolverd trust REPO", "repos:"]
    for entry in entries:
        plain = trusted or is_pattern(entry)
        lines += [f"  - {_yaml_path(entry)}"] if plain else [f"  - path: {_yaml_path(entry)}", "    trust: false"]
    if with_checks := [each for each in summaries if each.checks]:
        lines += ["", "# These checks prove a code fix. A repo's `checks` key would replace them."]
        lines += [
            f"#   {one_line(each.path.name)}: {one_line(', '.join(each.checks.values()))}" for each in with_checks[:10]
        ]
    lines += ["", "# Finished reports are removed after this many days. 0 keeps them all."]
    lines += [f"retention_days: {0 if keep_all else 30}", ""]
    lines += ["# Confines fixers and the code that they write, where that works: off, auto or required."]
    lines += ["sandbox: auto", ""]
    lines += ["# The agent for bugs that no recipe mends. It spends up to $10 a day."]
    lines += [
        f"agent: {{preset: {agent}}}" if agent else f"# agent: {{preset: {next(iter(agents_on_path()), 'claude')}}}"
    ]
    return "\n".join([*lines, ""])


def _entries_in(folder: str) -> dict[str, list[Path]]:
    if not is_pattern(folder) and is_repo(folder):
        return {folder: [real_path(folder)]}
    entries: dict[str, list[Path]] = {}
    for pattern in [folder] if is_pattern(folder) else [f"{folder}/*", f"{folder}/*/*"]:
        repos = PatternMatches(pattern).repos
        # The second level is for folders of repos, such as one for each owner, not for repos inside repos.
        outer = [repo for repo in repos if not is_repo(os.path.dirname(repo))]
        for repo in outer:
            entry = pattern if len(outer) == len(repos) else f"{os.path.dirname(repo)}/*"
            entries.setdefault(entry, []).append(real_path(repo))
    return entries


def _yaml_path(path: str) -> str:
    home = f"{Path.home()}/"
    short = f"~/{path.removeprefix(home)}" if path.startswith(home) else path
    return short if re.fullmatch(r"[\w~/.*-]+", short) else json.dumps(short, ensure_ascii=False)
