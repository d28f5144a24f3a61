"""`service install` and its other subcommands."""

import os

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, named_config

manager_option = click.option(
    "--manager",
    "manager_name",
    type=click.Choice(["systemd", "launchd"]),
    help="Default: launchd on macOS, else systemd.",
)
timer_option = click.option("--timer", is_flag=True, help="Run `once` every minute, in place of the daemon.")


@click.group()
def service() -> None:
    """Run resolverd under systemd, launchd or cron."""


@service.command()
@timer_option
@manager_option
@config_option
def install(timer: bool, manager_name: str | None) -> None:
    """Install the service for this user, and start it.

    It gets this shell's PATH, tool homes and CA files. Proxies, the agent's key and pass_env are copied to the private
    env_file.
    """
    from resolverd.operations.service import install as installing
    from resolverd.operations.service.managers import manager_for

    manager, setup = manager_for(manager_name), load_setup()
    setup.playbook_loader.require_valid()
    config = setup.config
    done = installing.install(manager, config, timer=timer)
    for file in done.files:
        output.say(f"Wrote {file}")
    for file in done.backups:
        output.say(f"Kept the earlier one as {file}")
    if stale := [name for name, value in setup.variables.items() if os.environ.get(name, value) != value]:
        output.say(f"{', '.join(stale)} in this shell differs from {config.env_path}, which is what counts.")
    if done.variables:
        output.say(f"Copied {', '.join(done.variables)} to {config.env_path}")
    if "ANTHROPIC_API_KEY" in done.variables:
        output.say("Claude Code bills that key even if you have a subscription. To use yours, remove it from there.")
    output.say(f"It is started, and starts by itself from now on. See: resolverd status\n{manager.advice}")


@service.command()
@manager_option
@config_option
def uninstall(manager_name: str | None) -> None:
    """Stop the service and remove it. The config and state stay."""
    from resolverd.operations.service import install as installing
    from resolverd.operations.service.managers import manager_for

    removed = installing.uninstall(manager_for(manager_name))
    output.say("\n".join(f"Removed {file}" for file in removed) or "No service is installed.")


def _add_control_command(name: str, done: str) -> None:
    @service.command(name, help=f"{name.capitalize()} the installed service.")
    @manager_option
    @config_option
    def command(manager_name: str | None) -> None:
        from resolverd.operations.service.install import require_installed
        from resolverd.operations.service.managers import manager_for

        manager = require_installed(manager_for(manager_name))
        {"start": manager.start, "stop": manager.stop, "restart": manager.restart}[name]()
        output.say(done)


_add_control_command("start", "Started.")
_add_control_command("stop", "Stopped, until you start it or log in again.")
_add_control_command("restart", "Restarted.")


@service.command()
@manager_option
@json_option
@config_option
def status(manager_name: str | None, as_json: bool) -> None:
    """Say whether the service is installed and running."""
    from resolverd.operations.service.managers import is_installed, manager_for

    manager = manager_for(manager_name)
    installed = is_installed(manager)
    active, files = installed and manager.is_active(), [str(file) for file in manager.files if file.exists()]
    if as_json:
        output.say_json({"manager": manager.name, "installed": installed, "active": active, "files": files})
    elif installed:
        state = "running" if active else "not running; see `resolverd doctor`, or `resolverd service start`"
        output.say("\n".join([f"Installed under {manager.name}, and {state}.", *files]))
    else:
        output.say("Not installed. `resolverd service install` installs it.")


@service.command("print")
@click.argument("kind", type=click.Choice(["systemd", "launchd", "cron"]))
@timer_option
@json_option
@config_option
def print_unit(kind: str, timer: bool, as_json: bool) -> None:
    """Print what would be installed, or a line for your crontab."""
    from resolverd.config.file import load_config
    from resolverd.operations.service.managers import manager_for
    from resolverd.operations.service.units import Invocation, cron_line

    invocation = Invocation.of_this_process(load_config(named_config()))
    if kind == "cron":
        files = {"crontab": cron_line(invocation)}
    else:
        files = {file.name: text for file, text in manager_for(kind).render(invocation, timer=timer).items()}
    if as_json:
        output.say_json({"files": files})
    else:
        click.echo("\n".join(f"# {name}\n{text}" if len(files) > 1 else text for name, text in files.items()), nl=False)
