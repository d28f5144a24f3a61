"""Lists playbooks, starts a new one, and explains why one does or does not take a report."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.discovery import current_repo
from resolverd.config.playbook import Playbook, ReportText, load_playbook
from resolverd.config.playbook_loader import REPO_PLAYBOOKS, is_selected, playbook_files
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.config.settings import Settings
from resolverd.errors import UsageError
from resolverd.fixes.agents.fixer import is_set_up, may_take
from resolverd.operations.find import find_report
from resolverd.redact import redact
from resolverd.reports.report import Report, parse_report
from resolverd.util.files import create_atomically
from resolverd.util.spelling import real_path
from resolverd.util.text import one_line

_STARTER = """\
description: Say what this mends, in one sentence.
match:
  # Searched in the error's message, then its trace. A group (?P<name>...) becomes $RESOLVERD_MATCH_NAME.
  message: 'replace this with a pattern from the error'
  # category: [runtime]
  # exists: [compose.yaml]
# when: command -v docker    # non-zero: this playbook declines
run: |
  echo "This playbook has no steps yet." > "$RESOLVERD_NOTES"
  exit 1
# verify: pg_isready         # the healthy state: must fail before run, and pass after
timeout: 120
"""


@dataclass(frozen=True, slots=True)
class Condition:
    """One condition of a match. The field names are the keys of `playbooks test --json`."""

    name: str
    holds: bool
    why: str


@dataclass(frozen=True)
class Selection:
    """Every playbook that a repo could use, or with no repo those that all share."""

    repo: Repo | None
    settings: Settings
    playbooks: list[Playbook]
    refused: tuple[str, ...]

    def why_off(self, playbook: Playbook) -> str | None:
        if not is_selected(playbook, self.settings):
            none_disabled = self.settings.model_copy(update={"disabled_playbooks": ()})
            not_enabled = playbook.opt_in and not is_selected(playbook, none_disabled)
            return "opt_in, and not in enabled_playbooks" if not_enabled else "in disabled_playbooks"
        if self.settings.fix_on == "workers" and not (
            playbook.fixer == "agent" and self.repo and self.repo.agent_is_off
        ):
            return None
        if playbook.fixer == "agent" and self.settings.agent is None:
            return "no agent is configured"
        has_hook = is_set_up(self.repo, "hook") if self.repo else bool(self.settings.fix_feature_bug.command)
        return "no hook, but for a repo's own" if playbook.fixer == "hook" and not has_hook else None

    def named(self, name: str) -> Playbook:
        """Finds a playbook by its name, or loads one from a file's path."""
        if found := next((playbook for playbook in self.playbooks if playbook.name == name), None):
            return found
        if name.lower().endswith((".yaml", ".yml")) and os.path.isfile(name):
            return load_playbook(Path(name).absolute())
        broken = next((why for why in self.refused if f"/{name}." in why), None)
        raise UsageError(broken or f"no playbook is called {one_line(name)!r}; `resolverd playbooks list` shows them")


def selection_for(setup: Setup, repo: Repo | None = None) -> Selection:
    """The playbooks of the repo given, else of the one asked for, else of the current one."""
    if repo is None and setup.arguments:
        setup.require_repos()
        repo = next(map(setup.repo, setup.listings().values()), None)
    elif repo is None and (here := current_repo()):
        repo = setup.repo(setup.listings().get(here, Listing(here, None, exact=True)))
    settings = repo.settings if repo else setup.config
    playbooks, refused = setup.playbook_loader.known(repo.path if repo else None, settings)
    return Selection(repo, settings, playbooks, (*setup.playbook_loader.problems, *refused))


def report_to_test(setup: Setup, wanted: str) -> tuple[Report, Selection]:
    """Reads a report, given as a file anywhere or as an ID. Returns it with its repo's playbooks."""
    file = Path(wanted).absolute()
    if not os.path.isfile(file):
        found = find_report(setup, wanted)
        return found.filed.report, selection_for(setup, found.repo)
    listings = {} if setup.arguments else setup.listings()
    # The nearest repo around the file.
    repo = next((setup.repo(listings[path]) for path in real_path(file).parents if path in listings), None)
    return parse_report(file.read_bytes(), file.name, file), selection_for(setup, repo)


def explain_match(playbook: Playbook, report: Report, selection: Selection) -> list[Condition]:
    """Each condition for the playbook to take the report, and whether it holds."""
    match, repo, found = playbook.match, selection.repo, []
    for name in ("category", "severity"):
        wanted, value = getattr(match, name), getattr(report, name)
        if wanted:
            found.append(Condition(name, value in wanted, f"the report's is {value}; it takes {', '.join(wanted)}"))
    if match.message is not None:
        found.append(_message_condition(match.message, report))
    root = repo.path if repo else Path.cwd()
    for path in match.exists:
        there = os.path.exists(root / path)
        found.append(Condition("exists", there, f"{root / path} {'is there' if there else 'is missing'}"))
    if off := selection.why_off(playbook):
        found.append(Condition("enabled", False, off))
    elif repo and playbook.fixer and not may_take(repo, playbook.fixer, report):
        why = "severity_threshold or auto_classify_bugs in foundation-config.yaml rules it out"
        found.append(Condition("enabled", False, why))
    if repo and not repo.trusted:
        found.append(Condition("trusted", False, f"nothing runs there until: resolverd trust {repo.path}"))
    return found


def _message_condition(pattern: str, report: Report) -> Condition:
    groups = ReportText(report).search(pattern)
    if groups is None:
        return Condition("message", False, f"{one_line(pattern, 100)} is in neither the message nor the trace")
    variables = (f"RESOLVERD_MATCH_{name.upper()}={one_line(redact(text), 60)}" for name, text in groups.items())
    return Condition("message", True, "; ".join(["the pattern is found", *variables]))


def new_playbook(setup: Setup, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,80}", name):
        raise UsageError(f"{one_line(name)!r} cannot be a playbook's name; use letters, digits, dots and dashes")
    if setup.arguments:
        setup.require_repos()
        folder = Path(setup.arguments[0], REPO_PLAYBOOKS)
    elif setup.config.playbook_dirs:
        folder = setup.config.playbook_dirs[-1]
    else:
        raise UsageError(f"{setup.config.file}: playbook_dirs is empty; add a folder, or pass --repo")
    file = folder / f"{re.sub(r'[.]ya?ml$', '', name)}.yaml"
    if taken := next((each for each in playbook_files(folder) if each.stem == file.stem), None):
        raise UsageError(f"{taken}: it exists already; edit it, or choose another name")
    shared, _ = setup.playbook_loader.known(None, setup.config)
    if namesake := next((each for each in shared if each.name == file.stem), None):
        raise UsageError(f"{file.stem} would replace {namesake.file}; choose another name, or copy that to {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    create_atomically(file, _STARTER.encode(), 0o644)
    return file
