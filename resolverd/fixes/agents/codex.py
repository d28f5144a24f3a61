"""OpenAI's Codex CLI."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from resolverd.fixes.agents.base import Launch, Outage, Preset, Transcript, brief, ignore_text, note_session, text_at
from resolverd.fixes.agents.reader import api_outage


def _arguments(launch: Launch) -> list[str]:
    # There is no list of commands: any may run, confined by the sandbox.
    arguments = ["exec", "--json", "--sandbox", "workspace-write"]
    if launch.model:
        arguments += ["--model", launch.model]
    # Most options are refused after the word "resume".
    arguments += launch.extra_args
    if launch.session:
        arguments += ["resume", launch.session]
    return [*arguments, "-"]


def _read_event(transcript: Transcript, event: Mapping[str, Any]) -> None:
    kind, item = text_at(event, "type"), text_at(event, "item", "type")
    if kind == "thread.started":
        note_session(transcript, text_at(event, "thread_id"))
    elif kind.startswith("item.") and item != "error":
        transcript.outage = None
        if item == "agent_message":
            transcript.summary = text_at(event, "item", "text") or transcript.summary
    elif kind == "error":
        # Runs that succeed have these too. Only turn.failed is final.
        outage = _outage(text_at(event, "message"))
        transcript.outage = replace(outage, certain=False) if outage else None
    elif kind == "turn.failed":
        transcript.error = brief(text_at(event, "error", "message")) or "The turn failed"
        transcript.outage, transcript.finished = _outage(transcript.error), True
    elif kind == "turn.completed":
        transcript.outage, transcript.finished = None, True


def _outage(message: str) -> Outage | None:
    # It would wait for ever.
    if "waiting for network" in message:
        return Outage("network", brief(message), certain=False)
    if message.startswith("Missing environment variable"):
        return Outage("login", brief(message))
    status = re.search(r"\bstatus:? (\d{3})\b", message)
    return api_outage(int(status[1]) if status else None, message)


PRESET = Preset(
    executables=("codex",),
    variables=("CODEX_API_KEY", "CODEX_HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    keys=("CODEX_API_KEY",),
    logins=(".codex/auth.json", ".codex/config.toml"),
    arguments=_arguments,
    read_event=_read_event,
    read_text=ignore_text,
)
