"""Examines the service: whether it runs, and whether it has what this shell has."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from resolverd import __version__
from resolverd.config.file import Config
from resolverd.config.repos import Setup
from resolverd.fixes.agents.fixer import LOCAL_PRESETS, load_preset
from resolverd.operations.doctor.finding import Finding, fail, ok, warn
from resolverd.operations.service.managers import Manager, is_installed
from resolverd.operations.service.units import Invocation, Unit
from resolverd.operations.service.variables import SSH_AGENT, for_env_file, for_unit
from resolverd.state.daemons import live_daemons

_REINSTALL = "run `resolverd service install` again, from this shell"


def examine_service(manager: Manager, setup: Setup, programs: Collection[str]) -> Iterator[Finding]:
    daemons = live_daemons(setup.state)
    for old in (daemon for daemon in daemons if daemon.version != __version__):
        yield warn("service", f"the daemon is version {old.version}, and this is {__version__}", "restart it")
    if not is_installed(manager):
        yield ok("service", f"none is installed{', but a daemon is running' if daemons else ''}")
        return
    unit = manager.read()
    yield from _examine_command(unit, setup.config.file)
    yield from _examine_path(unit.variables.get("PATH", ""), programs)
    yield from _examine_variables(unit, setup)
    if not manager.is_as_rendered(Invocation.of_this_process(setup.config)):
        yield warn("service", "its settings are not this version's", f"unless you edited them, {_REINSTALL}")
    is_timer = "once" in unit.argv
    if daemons or (is_timer and manager.is_active()):
        yield ok("service", f"installed under {manager.name}{', and running' if daemons else ', on a timer'}")
    else:
        message = f"it is installed, but no {'timer' if is_timer else 'daemon'} is running"
        yield warn("service", message, "resolverd service start")


def _examine_command(unit: Unit, config_file: Path) -> Iterator[Finding]:
    argv = unit.argv
    if not argv or not shutil.which(argv[0]):
        yield fail("service", f"it starts {argv[0] if argv else 'nothing'}, which is gone", _REINSTALL)
    if "--config" in argv[:-1] and Path(other := argv[argv.index("--config") + 1]) != config_file:
        level = warn if os.path.exists(other) else fail
        yield level("service", f"it uses another config, {other}", _REINSTALL)


def _examine_path(path: str, programs: Collection[str]) -> Iterator[Finding]:
    for program in sorted(programs):
        here, there = shutil.which(program), shutil.which(program, path=path)
        if here and not there:
            yield fail("service", f"{program} is on your shell's PATH, but not on the service's", _REINSTALL)
        elif here and there and not os.path.samefile(here, there):
            yield warn("service", f"its PATH finds {there}, and your shell's {here}", _REINSTALL)
    folders = [each for each in os.get_exec_path() if os.path.isabs(each) and os.path.isdir(each)]
    if missing := [each for each in folders if each not in path.split(":")]:
        remedy = f"if playbooks need what is there, {_REINSTALL}"
        yield warn("service", f"its PATH lacks your shell's {', '.join(missing[:5])}", remedy)


def _examine_variables(unit: Unit, setup: Setup) -> Iterator[Finding]:
    """Names variables, and never quotes one."""
    # PATH and the SSH agent are tried for what they are needed for. LC_* vary with the terminal.
    # An agent's key may have been left out so that its login is used, and is examined with the agent.
    known = {"PATH", SSH_AGENT, *setup.variables, *_agent_keys(setup.config)}
    in_shell = {
        name: value
        for name, value in (for_unit() | for_env_file(setup.config)).items()
        if name not in known and not name.startswith("LC_")
    }
    if missing := [name for name in in_shell if name not in unit.variables]:
        yield warn("service", f"it lacks your shell's {', '.join(missing)}", _REINSTALL)
    if other := [name for name, value in in_shell.items() if unit.variables.get(name, value) != value]:
        yield warn("service", f"it has another {', '.join(other)} than your shell", _REINSTALL)


def _agent_keys(config: Config) -> list[str]:
    presets = {each.agent.preset for each in (config, *config.repos) if each.agent}
    return [key for preset in LOCAL_PRESETS if preset in presets for key in load_preset(preset).keys]
