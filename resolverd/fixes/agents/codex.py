"""OpenAI's Codex CLI."""

import re
from collections.abc import Mapping

from resolverd.fixes.agents.base import AgentFiles, Event, Launch, Outage, Preset, Transcript, option, path_from
from resolverd.fixes.agents.reader import api_outage, shorten, text_at, while_retrying


def _arguments(launch: Launch) -> list[str]:
    # There is no list of commands: any may run, confined by its sandbox, or else by ours.
    arguments = ["exec", "--json", "--sandbox", "workspace-write" if launch.can_make_sandbox else "danger-full-access"]
    # Most options are refused after the word "resume".
    return [*arguments, *option("--model", launch.model), *launch.extra_args, *option("resume", launch.session), "-"]


def _read_event(transcript: Transcript, event: Event) -> None:
    kind, item = text_at(event, "type"), text_at(event, "item", "type")
    if kind == "thread.started":
        transcript.note_session(text_at(event, "thread_id"))
    elif kind.startswith("item.") and item != "error":
        transcript.outage = None
        if item == "agent_message":
            transcript.summary = text_at(event, "item", "text") or transcript.summary
    elif kind == "error":
        # Runs that succeed have these too. Only turn.failed is final.
        transcript.outage = while_retrying(_outage(text_at(event, "message")))
    elif kind == "turn.failed":
        transcript.error = shorten(text_at(event, "error", "message")) or "The turn failed"
        transcript.outage, transcript.finished = _outage(transcript.error), True
    elif kind == "turn.completed":
        transcript.outage, transcript.finished = None, True


def _outage(message: str) -> Outage | None:
    # Codex would wait for ever.
    if "waiting for network" in message:
        return Outage("network", shorten(message), certain=False)
    if message.startswith("Missing environment variable"):
        return Outage("login", shorten(message))
    status = re.search(r"\bstatus:? (\d{3})\b", message)
    return api_outage(int(status[1]) if status else None, message)


def _files(variables: Mapping[str, str]) -> AgentFiles:
    settings = ("config.toml", "AGENTS.md", "prompts", "rules")
    return AgentFiles.under(path_from(variables, "CODEX_HOME", ".codex"), settings, ["auth.json"])


PRESET = Preset(
    executables=("codex",),
    keys=("CODEX_API_KEY",),
    other_variables=("CODEX_HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    logins=(".codex/auth.json", ".codex/config.toml"),
    files=_files,
    hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    has_own_sandbox=True,
    arguments=_arguments,
    read_event=_read_event,
)
