"""`agent-hook`, as `--help` and completion know it. `main` passes by click when this is the first word."""

import click

from resolverd.cli.options import config_option, named_config


@click.command("agent-hook")
@click.argument("agent")
@click.option("--timeout", metavar="SECONDS", help="How long the agent is kept waiting. Default: 30.")
@config_option
def agent_hook(agent: str, timeout: str | None) -> None:
    """Be a coding agent's hook: `connect` sets that up.

    It reads the payload of AGENT (claude, codex, gemini, opencode or cursor) on standard input, and always exits 0.
    """
    from resolverd.agent_hooks.hook import run_hook

    options = {"--timeout": timeout, "--config": named_config()}
    run_hook([agent, *(f"{name}={value}" for name, value in options.items() if value)])
