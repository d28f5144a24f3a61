"""Examines our hooks in each coding agent's settings, the user's and each repo's."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from resolverd.errors import ResolverdError, explain
from resolverd.operations.connect.agents import AGENTS, Agent
from resolverd.operations.connect.command import config_in
from resolverd.operations.connect.connection import Connection, how_to_connect, read_connection, switched_off
from resolverd.operations.connect.target import Target
from resolverd.operations.doctor.finding import Finding, fail, from_error, ok, warn
from resolverd.operations.doctor.repos import find_program, program_of
from resolverd.operations.first_config import agents_on_path


def examine_agent_hooks(repos: Iterable[Path]) -> Iterator[Finding]:
    on_path, projects = agents_on_path(), [repo for repo in repos if repo != Path.home().resolve()]
    for agent in AGENTS.values():
        yield from _examine_agent(agent, projects, agent.name in on_path)


def _examine_agent(agent: Agent, repos: list[Path], on_path: bool) -> Iterator[Finding]:
    area, user, findings, connected = f"connect {agent.name}", Target(agent), list[Finding](), set[Target]()
    for target in (user, *(Target(agent, repo) for repo in repos)):
        try:
            connection = read_connection(target)
        except (ResolverdError, OSError) as error:
            # The broken settings of an agent that is not installed are no concern of ours.
            findings += [from_error(area, explain(error, target.file), "warn")] if on_path else []
            continue
        if connection:
            connected.add(target)
        # A repo's settings can also turn off the user's hooks.
        faults = [warn(area, *each) for each in switched_off(target)] if connected & {user, target} else []
        if connection:
            faults += _faults(area, target, connection)
            faults = faults or [ok(area, f"connected in {target.file}")]
        findings += faults
    if on_path and not findings:
        findings.append(ok(area, "not connected, so its errors arrive only if reported", how_to_connect(user)))
    yield from findings


def _faults(area: str, target: Target, connection: Connection) -> Iterator[Finding]:
    for command in connection.commands:
        program, config = program_of(command), config_in(command)
        if program and not find_program(program, target.folder):
            remedy = how_to_connect(target, config) if "/" in program else "put resolverd on your PATH"
            yield fail(area, f"the hook in {target.file} runs {program}, which cannot be run", remedy)
        if config and os.path.isabs(config) and not os.path.exists(config):
            yield fail(area, f"the hook in {target.file} reads {config}, which is gone", how_to_connect(target))
    yield from (warn(area, *obstacle) for obstacle in connection.obstacles)
