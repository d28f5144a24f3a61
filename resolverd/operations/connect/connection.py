"""What a file holds of our hooks, and what would keep the agent from running them."""

import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from resolverd.fixes.agents.reader import dig
from resolverd.operations.connect import json_text, plugin, settings
from resolverd.operations.connect.codex_approval import is_approved
from resolverd.operations.connect.command import config_in
from resolverd.operations.connect.target import BOM, Target, read_exactly
from resolverd.util.text import text_of


class _Switch(NamedTuple):
    """A setting that turns all of an agent's hooks off."""

    keys: tuple[str, ...]
    off: bool
    # The names of the files that may hold it, beside the user's hooks and beside a repo's. The last to set it wins.
    user_file: str
    project_files: tuple[str, ...]


_SWITCHES = {
    "claude": _Switch(("disableAllHooks",), True, "settings.json", ("settings.json", "settings.local.json")),
    "codex": _Switch(("features", "hooks"), False, "config.toml", ("config.toml",)),
    "gemini": _Switch(("hooksConfig", "enabled"), False, "settings.json", ("settings.json",)),
}


class Obstacle(NamedTuple):
    problem: str
    remedy: str


@dataclass(frozen=True)
class Connection:
    commands: list[str]
    obstacles: list[Obstacle]


def read_connection(target: Target) -> Connection | None:
    """Returns None if the file has no hook of ours."""
    text = read_exactly(target.file) or ""
    if target.agent.takes_plugin:
        return _plugin_connection(target, text) if plugin.is_ours(text) else None
    found = settings.load(target, text)
    if not (hooks := list(settings.our_hooks(target.agent, found))):
        return None
    commands = list(dict.fromkeys(hook.command for hook in hooks))
    return Connection(commands, list(_obstacles(target, text, found, hooks)))


def switched_off(target: Target) -> Iterator[Obstacle]:
    """Yields the setting, if there is one, that turns off all hooks for the user or in that repo."""
    if switch := _SWITCHES.get(target.agent.name):
        files = [Target(target.agent).file.with_name(switch.user_file)]
        files += [target.file.with_name(name) for name in switch.project_files if target.repo]
        values = [(file, value) for file in files if (value := dig(_read(file), *switch.keys)) is not None]
        if values and values[-1][1] is switch.off:
            yield Obstacle(f"{values[-1][0]} turns all hooks off", f"remove {'.'.join(switch.keys)} there")


def how_to_connect(target: Target, config: str | None = None) -> str:
    line = f"resolverd connect {target.agent.name}"
    if target.repo:
        return f"{line} --project, in {target.repo}"
    return f"{line} --config {shlex.quote(config)}" if config else line


def _plugin_connection(target: Target, text: str) -> Connection:
    command = plugin.command_in(text)
    # By lines, since git may have changed their endings.
    is_current = command is not None and text.splitlines() == plugin.source(command).splitlines()
    remedy = how_to_connect(target, config_in(command or ""))
    outdated = Obstacle(f"{target.file} was edited, or is from another version", remedy)
    return Connection([command] if command else [], [] if is_current else [outdated])


def _obstacles(target: Target, text: str, found: dict[str, Any], hooks: list[settings.Hook]) -> Iterator[Obstacle]:
    agent, file = target.agent, target.file
    placed = settings.in_place(agent, hooks)
    if missing := [event for event in agent.events if event not in placed]:
        remedy = how_to_connect(target, config_in(hooks[0].command))
        yield Obstacle(f"{file} lacks our hook, or its matcher, for {' and '.join(missing)}", remedy)
    if text.startswith(BOM) and not agent.reads_bom:
        yield Obstacle(f"{agent.name} cannot read {file}, which has a byte order mark", "save it as plain UTF-8")
    disabled = dig(found, "hooksConfig", "disabled")
    if isinstance(disabled, list) and any(hook.fields.get("name", hook.command) in disabled for hook in hooks):
        yield Obstacle(f"{file} disables our hook", "take it out of hooksConfig.disabled")
    if agent.name == "codex":
        config = _read(Target(agent).file.with_name("config.toml"))
        if not all(is_approved(config, file, hook) for hook in placed.values()):
            first = "trust the repo in Codex, then " if target.repo else ""
            problem = f"Codex skips our hooks in {file} until you approve them"
            yield Obstacle(problem, f"{first}type /hooks in Codex, and approve and enable both")


def _read(file: Path) -> dict[str, Any]:
    """Reads a file of the agent's that we never change. If it is broken, the agent says so itself."""
    try:
        value = tomllib.loads(text_of(file)) if file.suffix == ".toml" else json_text.parse(text_of(file))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
