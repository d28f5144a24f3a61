"""The commands: each parses, calls and prints. They import what they need when they run, so `--help` stays quick."""

import os
import sys


def main() -> None:
    # An agent waits for its hook after every tool call, and importing click would double that wait.
    if sys.argv[1:2] == ["agent-hook"] and not {"-h", "--help"}.intersection(sys.argv):
        from resolverd.agent_hooks.hook import run_hook

        run_hook(sys.argv[2:])
        return
    idle_record = None
    # Only `once` leaves a record, and under its exact arguments, so they need no parsing here.
    if "once" in sys.argv and not os.isatty(1):
        from resolverd.daemon.idle_record import IdleRecord

        idle_record = IdleRecord()
        if idle_record.still_holds:
            return
    from resolverd.cli.group import run_command

    run_command(idle_record)
