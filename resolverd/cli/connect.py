"""`connect`: have a coding agent show resolverd its errors."""

import shutil
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, named_config
from resolverd.errors import ResolverdError, explain
from resolverd.operations.connect.agents import AGENTS

if TYPE_CHECKING:
    from resolverd.operations.connect.change import Change
    from resolverd.operations.connect.target import Target

_TRUST = "The hooks act only in repos that you trust: resolverd trust REPO"


@click.command()
@click.argument("agent", type=click.Choice(list(AGENTS)))
@click.option("--project", is_flag=True, help="Use this repo's settings, which can be committed, and not your own.")
@click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")
@click.option("--remove", is_flag=True, help="Take resolverd's hooks out.")
@json_option
@config_option
def connect(agent: str, project: bool, dry_run: bool, remove: bool, as_json: bool) -> None:
    """Add resolverd's hooks to a coding agent.

    It then sees the agent's failing commands and MCP calls. All else in the agent's settings stays as it is.
    """
    from resolverd.operations.connect.change import apply, connecting, disconnecting
    from resolverd.operations.connect.command import hook_command
    from resolverd.operations.connect.target import Target, in_current_repo

    target = in_current_repo(AGENTS[agent]) if project else Target(AGENTS[agent])
    change = disconnecting(target) if remove else connecting(target, hook_command(target, named_config()))
    if not dry_run:
        apply(change)
    steps = [] if dry_run else _restart(change) if remove else [*_steps_left(change), _TRUST]
    if as_json:
        facts = {"agent": agent, "file": target.file, "changed": change.is_needed, "dry_run": dry_run}
        output.say_json({**facts, "diff": change.diff, "next_steps": steps})
    elif dry_run and change.is_needed:
        output.say(change.diff)
    else:
        _say_done(change, steps, removed=remove)


def offer(agents: list[str], *, ask: bool) -> list[str]:
    """Connect each agent that the user agrees to. Return the commands for those that were not asked about."""
    from resolverd.operations.connect.change import apply, connecting
    from resolverd.operations.connect.command import hook_command
    from resolverd.operations.connect.connection import how_to_connect
    from resolverd.operations.connect.target import Target

    targets = [Target(AGENTS[name]) for name in agents]
    if not ask:
        return [how_to_connect(target, named_config()) for target in targets]
    for target in targets:
        try:
            change = connecting(target, hook_command(target, named_config()))
            if not change.is_needed or click.confirm(_question(target), default=True):
                apply(change)
                _say_done(change, _steps_left(change), removed=False)
        except (ResolverdError, OSError) as error:
            output.warn(f"{target.agent.name} is not connected: {explain(error, target.file)}")
    return []


def _question(target: "Target") -> str:
    file = output.short_path(target.file)
    return f"Connect {target.agent.name}, so that resolverd sees its failing commands? This adds hooks to {file}."


def _steps_left(change: "Change") -> list[str]:
    from resolverd.operations.connect.connection import read_connection, switched_off

    target, connection = change.target, read_connection(change.target)
    obstacles = [*switched_off(target), *(connection.obstacles if connection else ())]
    steps = [f"{problem}: {remedy}." for problem, remedy in obstacles]
    if target.repo:
        here = "" if shutil.which("resolverd") else " It is not on yours."
        steps.append(f"Everybody who uses this file needs resolverd on their PATH.{here}")
    return [*steps, *_restart(change)]


def _restart(change: "Change") -> list[str]:
    return [f"Restart any {change.target.agent.name} session that is running."] if change.is_needed else []


def _say_done(change: "Change", steps: list[str], *, removed: bool) -> None:
    name, file = change.target.agent.name, change.target.file
    if removed:
        output.say(f"Removed our hooks from {file}" if change.is_needed else f"{file} has no hooks of ours.")
    else:
        output.say(f"Connected {name} in {file}" if change.is_needed else f"{name} is connected already, in {file}")
    for step in steps:
        output.say(f"  {step}")
