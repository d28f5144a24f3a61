"""Decides whether a call deserves a closer look. Most do not, and it is this that keeps those quick."""

import contextlib
import os
import re

from resolverd.agent_hooks.calls import Call, CommandCall, FailedMcpCall
from resolverd.agent_hooks.command_line import Step, steps_of
from resolverd.agent_hooks.memory import Memory
from resolverd.reports.locations import DEFAULT_FOLDER, FOUNDATION_FILE

_MOST_READ = 300
# From here up, an exit code means that a signal ended the command.
_SIGNALLED = 129


def deserves_a_look(call: Call, conversation: Memory) -> bool:
    if isinstance(call, FailedMcpCall):
        return bool(call.error.strip()) and (not call.call_id or conversation.is_first(f"call {call.call_id}"))
    steps = steps_of(call.line, call.cwd)
    if not steps or not (root := checkout_around(steps[0].cwd)):
        return False
    if conversation.get(retry_of(call, steps)) is not None:
        return True
    if suspects(call, steps):
        from resolverd.agent_hooks.signs import Signs

        signs = Signs.recall(memory_of(root))
        if signs is None or signs.are_in(call.output):
            return True
    return any(_may_have_report(step, root) for step in passed(call, steps))


def suspects(call: CommandCall, steps: list[Step]) -> list[Step]:
    """Returns the steps that may have failed: `check | tail` exits 0 either way, and Codex may give no code at all."""
    if call.code:
        return steps if 0 < call.code < _SIGNALLED or call.code > _SIGNALLED + 64 else []
    return [step for step in steps if step.runs_project and (call.code is None or not step.is_decisive)]


def passed(call: CommandCall, steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.is_decisive and call.code == 0]


def retry_of(call: CommandCall, steps: list[Step]) -> str:
    """Returns the name under which a conversation remembers that it was told to run this command again."""
    return f"retry {[(step.words, step.cwd) for step in steps]}"


def checkout_around(folder: str) -> str | None:
    while not (os.path.exists(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def memory_of(root: str) -> Memory:
    return Memory(root, os.environ.get("RESOLVERD_CONFIG", ""))


def folder_entry(root: str) -> str | None:
    """Returns the name under which the checkout's report folder is remembered, if a file may have moved that."""
    try:
        status = os.stat(f"{root}/{FOUNDATION_FILE}")
    except OSError:
        return None
    return f"folder {status.st_ino} {status.st_ctime_ns}"


def _may_have_report(step: Step, root: str) -> bool:
    """Whether an open report has all the command's plain words. Parsing reports is left to the worker."""
    folder = memory_of(root).get(entry) if (entry := folder_entry(root)) else DEFAULT_FOLDER
    if folder is None:
        return True
    pending = os.path.join(root, folder, "pending")
    names = sorted(name for name in os.listdir(pending) if name.endswith(".json")) if os.path.isdir(pending) else []
    for name in names[-_MOST_READ:]:
        with contextlib.suppress(OSError), open(os.open(f"{pending}/{name}", os.O_NONBLOCK), "rb") as stream:
            text = (stream.read(1 << 20) or b"").decode("utf-8", "replace")
            commands = " ".join(re.findall(r'"(?:reproduce|command)":\s*(\[[^\]]*\]|"(?:[^"\\]|\\.)*")', text))
            if commands and all(word in commands for word in step.words if re.fullmatch(r"[\w.:=-]+", word, re.ASCII)):
                return True
    return False
