"""Reads the hook's request on standard input, and prints a line of JSON whenever it has more to tell the agent."""

import contextlib
import json
import os
import sys

from resolverd import log
from resolverd.agent_hooks.calls import CommandCall, FailedMcpCall
from resolverd.agent_hooks.memory import Memory, forget_old
from resolverd.agent_hooks.worker.command import look_at_command
from resolverd.agent_hooks.worker.mcp_call import report_mcp_call
from resolverd.errors import ResolverdError, explain
from resolverd.reporter.filing import WithheldError
from resolverd.util.files import write_all


def main() -> None:
    request, told = json.load(sys.stdin), list[str]()
    conversation, deadline = Memory(*request["conversation"]), request["deadline"]
    # The hook reads until this is closed, so nothing else may print to it or inherit it.
    to_hook = os.dup(1)
    os.dup2(2, 1)
    log.keep_off_stderr()

    def say(words: str = "") -> None:
        with contextlib.suppress(BrokenPipeError):
            write_all(to_hook, json.dumps("\n\n".join(filter(None, [*told, words]))).encode() + b"\n")

    for kind, values in request["calls"]:
        try:
            if kind == FailedMcpCall.__name__:
                told.append(report_mcp_call(FailedMcpCall(**values), conversation))
            else:
                told.append(look_at_command(CommandCall(**values), conversation, deadline, say))
            say()
        except (ResolverdError, WithheldError, OSError) as error:
            print(explain(error, "resolverd"), file=sys.stderr)
    forget_old()


if __name__ == "__main__":
    main()
