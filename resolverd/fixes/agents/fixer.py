"""The two fixers, the fix-feature-bug hook and the agent, as one repo has them set up."""

import importlib
import os
import re
import shlex
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from resolverd import log
from resolverd.config.file import Config
from resolverd.config.playbook import FixerKind
from resolverd.config.preset_names import PRESET_NAMES
from resolverd.config.repos import OWN_HOOK, Repo
from resolverd.config.settings import CLOUD, CLOUD_KEY, GITHUB_TOKENS, AgentSettings, FixerSettings
from resolverd.config.temporal import API_KEY
from resolverd.reports.report import SEVERITIES, Report, short_hash
from resolverd.state.ledger.budget import Allowance, Budget
from resolverd.state.notifications.events import OutboxWriter
from resolverd.util.files import stamp_of
from resolverd.util.process.environment import inherited

if TYPE_CHECKING:
    from resolverd.fixes.agents.base import Preset

LOCAL_PRESETS = tuple(name for name in PRESET_NAMES if name != CLOUD)
# By the shell's exit code.
CANNOT_START = {126: "is not executable; chmod +x it", 127: "was not found; check its path, and the daemon's PATH"}


@dataclass(frozen=True, kw_only=True)
class Fixer:
    kind: FixerKind
    settings: FixerSettings
    # A script for the shell, or for a preset its executable.
    command: str
    preset: "Preset | None"
    variables: Mapping[str, str]
    allowance: Allowance
    # It stands for the fixers of the workers. Its settings are then only for the budget.
    is_on_workers: bool = False

    @property
    def is_cloud(self) -> bool:
        return not self.is_on_workers and isinstance(self.settings, AgentSettings) and self.settings.preset == CLOUD


def load_preset(name: str) -> "Preset":
    preset: Preset = importlib.import_module(f"resolverd.fixes.agents.{name}").PRESET
    return preset


def may_take(repo: Repo, kind: FixerKind, report: Report) -> bool:
    """Whether that fixer is set up, and the repo's foundation config lets it have this report."""
    reporting = repo.foundation.error_reporting
    threshold = reporting.severity_threshold
    if threshold != "none" and SEVERITIES.index(report.severity) > SEVERITIES.index(threshold):
        return False
    return is_set_up(repo, kind) and (kind == "agent" or reporting.auto_classify_bugs)


def is_set_up(repo: Repo, kind: FixerKind) -> bool:
    on_workers = repo.settings.fix_on == "workers" and not (kind == "agent" and repo.agent_is_off)
    return on_workers or has_own(repo, kind)


def has_own(repo: Repo, kind: FixerKind) -> bool:
    """Whether this machine has such a fixer for the repo."""
    if kind == "agent":
        # Finding a CLI on PATH is not consent to spend money.
        return (agent := repo.settings.agent) is not None and bool(agent.preset or agent.command)
    return bool(repo.settings.fix_feature_bug.command or repo.has_own_hook)


def fixer_of(repo: Repo, kind: FixerKind) -> Fixer:
    return workers_fixer(repo, kind) if repo.settings.fix_on == "workers" else own_fixer(repo, kind)


def workers_fixer(repo: Repo, kind: FixerKind) -> Fixer:
    settings = repo.settings.fix_feature_bug if kind == "hook" else repo.settings.agent or AgentSettings.defaults()
    usd = settings.max_usd_per_day if isinstance(settings, AgentSettings) else None
    allowance = Allowance(
        kind=kind, identity=short_hash(kind, repr(repo.temporal)), runs=settings.max_runs_per_day, usd=usd
    )
    # Our own may yet have to do the work, and the log must know its keys.
    variables = _variables_for(repo, settings)
    return Fixer(
        kind=kind,
        settings=settings,
        command="",
        preset=None,
        variables=variables,
        allowance=allowance,
        is_on_workers=True,
    )


def own_fixer(repo: Repo, kind: FixerKind) -> Fixer:
    settings = repo.settings.fix_feature_bug if kind == "hook" else repo.settings.agent
    assert settings
    command, preset, usd = settings.command or f"./{OWN_HOOK}", None, None
    if isinstance(settings, AgentSettings) and settings.preset == CLOUD:
        command, usd = "", settings.max_usd_per_day
    elif isinstance(settings, AgentSettings) and settings.preset:
        preset, usd = load_preset(settings.preset), settings.max_usd_per_day
        names = (settings.executable,) if settings.executable else preset.executables
        command = next(filter(None, map(shutil.which, names)), names[0])
    variables = _variables_for(repo, settings)
    program = command if preset else _first_word(command)
    # A relative hook is another program in each repo, so each has an allowance of its own.
    home = "" if os.path.isabs(program) or kind == "agent" else str(repo.path)
    # Left out unless it is set, so that a pause from a release without the key still holds.
    given = settings.model_dump(exclude={"sandbox_allow"} - settings.model_fields_set)
    setup = (given, home, program and stamp_of(repo.path / program), _credentials(variables))
    allowance = Allowance(kind=kind, identity=short_hash(repr(setup)), runs=settings.max_runs_per_day, usd=usd)
    return Fixer(kind=kind, settings=settings, command=command, preset=preset, variables=variables, allowance=allowance)


def why_unavailable(fixer: Fixer, budget: Budget, now: float) -> str | None:
    """Returns why the fixer cannot run now, with the remedy, or None if it can."""
    if fixer.is_cloud and not fixer.variables.get(CLOUD_KEY, "").strip():
        return f"{CLOUD_KEY} is not set; put it in the env_file"
    obstacle = budget.obstacle(fixer.allowance, now)
    return str(obstacle) if obstacle else None


def why_missing(fixer: Fixer) -> str | None:
    """Returns why the fixer's program would not start, where that can be told without running anything."""
    program = fixer.command if fixer.preset else _first_word(fixer.command)
    # Only the shell can tell what any other first word of a script means.
    is_path = re.fullmatch(r"/[\w/.+ -]+", program)
    if not (fixer.preset or is_path) or shutil.which(program):
        return None
    return f"{os.path.basename(program)} {CANNOT_START[126 if is_path and os.path.exists(program) else 127]}"


def pause_fixer(fixer: Fixer, why: str, budget: Budget, outbox_writer: OutboxWriter) -> None:
    """Pauses the fixer. Only the first failure in a row is logged and sent."""
    if budget.pause(fixer.allowance, why, time.time()):
        log.warning(f"{fixer.kind}-paused", cause=why)
        outbox_writer.paused(fixer.kind, why)


def variable_names(config: Config) -> tuple[str, ...]:
    """Returns the variables that some repo's commands get beyond the usual ones, and the keys that we use ourselves."""
    every = (config, *config.repos)
    presets = [_variables_of(each.agent.preset) for each in every if each.agent and each.agent.preset]
    presets += [GITHUB_TOKENS for each in every if each.land == "pr" or "github" in each.model_fields_set]
    presets += [(API_KEY,)] if config.temporal else []
    return tuple(name for names in (*(each.pass_env for each in every), *presets) for name in names)


def _variables_for(repo: Repo, settings: FixerSettings) -> Mapping[str, str]:
    keys = _variables_of(settings.preset) if isinstance(settings, AgentSettings) and settings.preset else ()
    return inherited((*repo.settings.pass_env, *keys))


def _variables_of(name: str) -> tuple[str, ...]:
    if name == CLOUD:
        return (CLOUD_KEY,)
    preset = load_preset(name)
    clouds = preset.clouds_in_use(inherited(preset.variables))
    return (*preset.variables, *(each for cloud in clouds for each in cloud.variables))


def _credentials(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    # The variables that every command gets are left out: they differ between cron and a shell, which share one pause.
    return sorted(item for item in variables.items() if item[0] not in inherited(()))


def _first_word(script: str) -> str:
    try:
        return shlex.split(script)[0]
    except (ValueError, IndexError):
        return script
