"""The text of the plugin through which opencode runs our hook."""

import json
import re
import shlex
from importlib import resources

from resolverd.errors import RefusedError
from resolverd.operations.connect.target import Target

_MARK = "// Written by `resolverd connect opencode`"
_COMMAND = re.compile(r"^const COMMAND = (\[.*\]);", re.MULTILINE)


def source(command: str) -> str:
    template = resources.files(__package__).joinpath("opencode_plugin.js").read_text("utf-8")
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(shlex.split(command))};", template)


def is_ours(text: str) -> bool:
    return _MARK in text


def require_ours(target: Target, text: str) -> None:
    if text.strip() and not is_ours(text):
        raise RefusedError(f"{target.file}: resolverd did not write this plugin", "rename it first")


def command_in(text: str) -> str | None:
    """Returns the command that our plugin runs, or None if an edit has made that hard to tell."""
    try:
        return shlex.join(json.loads(_COMMAND.findall(text)[0]))
    except (IndexError, TypeError, ValueError):
        return None
