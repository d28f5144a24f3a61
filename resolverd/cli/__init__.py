"""The commands: each parses, calls and prints. They import what they need when they run, so `--help` stays quick."""

import sys


def main() -> None:
    # An agent waits for its hook after every tool call, and importing click would double that wait.
    if sys.argv[1:2] == ["agent-hook"] and not {"-h", "--help"}.intersection(sys.argv):
        from resolverd.agent_hooks.hook import run_hook

        run_hook(sys.argv[2:])
    else:
        from resolverd.cli.group import run_command

        run_command()
