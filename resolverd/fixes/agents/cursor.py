"""Cursor's CLI. It talks only to Cursor's own servers, so this follows its documentation and its users' reports."""

import re
from collections.abc import Mapping
from pathlib import Path

from resolverd.fixes.agents.base import (
    AgentFiles,
    Event,
    Launch,
    Outage,
    Preset,
    Transcript,
    keychain,
    option,
    path_from,
)
from resolverd.fixes.agents.reader import list_at, outage_in, shorten, text_at

# Anchored, so that a message is not mistaken for one that merely quotes it.
_LOGIN = re.compile(r"\W*(?:(?:Error|Warning): )?(?:Authentication required|The provided API key is invalid)")
_ERROR = re.compile(r"\w*Error: ")


def _arguments(launch: Launch) -> list[str]:
    # Without --force it would run no check. This allows every command.
    arguments = ["-p", "--force", "--trust", "--output-format", "stream-json", "--workspace", str(launch.workspace)]
    return [*arguments, *option("--model", launch.model), *option("--resume", launch.session), *launch.extra_args]


def _read_event(transcript: Transcript, event: Event) -> None:
    transcript.note_session(text_at(event, "session_id"))
    kind = event.get("type")
    if kind in ("assistant", "tool_call"):
        transcript.outage, transcript.error = None, ""
        words = "".join(text_at(block, "text") for block in list_at(event, "message", "content"))
        transcript.summary = words or transcript.summary
    elif kind == "result":
        transcript.finished = True
        if event.get("is_error"):
            transcript.error = shorten(text_at(event, "result")) or "The run failed"
            _read_text(transcript, transcript.error)
        else:
            # The result is everything it said, joined, so the last message makes the better summary.
            transcript.summary = transcript.summary or text_at(event, "result")
            transcript.outage, transcript.error = None, ""


def _read_text(transcript: Transcript, line: str) -> None:
    if _LOGIN.match(line):
        transcript.outage = Outage("login", shorten(line))
    elif _ERROR.match(line):
        transcript.outage, transcript.error = outage_in(line) or transcript.outage, shorten(line)


def _files(variables: Mapping[str, str]) -> AgentFiles:
    own = path_from(variables, "CURSOR_CONFIG_DIR", ".cursor")
    login = path_from(variables, "XDG_CONFIG_HOME", ".config") / "cursor"
    settings = [own / "cli-config.json", login / "cli-config.json", *keychain(variables, PRESET.keys)]
    # The second is where macOS has it, when the store is a file.
    logins = [login / "auth.json", Path.home() / ".cursor/auth.json"]
    return AgentFiles(state=[own, login], settings=settings, credentials=logins)


PRESET = Preset(
    # The older name comes first, since other programs are called "agent" too.
    executables=("cursor-agent", "agent"),
    keys=("CURSOR_API_KEY",),
    other_variables=("AGENT_CLI_CREDENTIAL_STORE", "CURSOR_CONFIG_DIR"),
    files=_files,
    hosts=("*.cursor.sh", "*.cursor.com"),
    arguments=_arguments,
    read_event=_read_event,
    read_text=_read_text,
)
