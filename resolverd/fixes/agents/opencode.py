"""opencode."""

import json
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
    commands_in,
    option,
    path_from,
)
from resolverd.fixes.agents.reader import api_outage, dig, money_at, shorten, text_at

# The "small" model only writes the conversation's title.
_FAILED_REQUEST = re.compile(r'timestamp=\S+ level=ERROR \S+ message="stream error" [^"]* small=false [^"]*"(.*)"')


def _arguments(launch: Launch) -> list[str]:
    # While it retries, only its log says so.
    arguments = ["run", "--format", "json", "--print-logs", "--log-level", "ERROR"]
    return [*arguments, *option("--model", launch.model), *option("--session", launch.session), *launch.extra_args]


def _environment(launch: Launch) -> dict[str, str]:
    # The last rule that matches wins. A star cannot be escaped, so the narrowest wildcard stands in for it.
    shell = {"*": "deny"} | {f"{command.replace('*', '?')} *": "allow" for command in commands_in(launch.checks)}
    # Denied outright, since a question that nobody answers ends the run.
    denied = dict.fromkeys(("external_directory", "webfetch", "websearch"), "deny")
    return {"OPENCODE_PERMISSION": json.dumps({"bash": shell} | denied)}


def _read_event(transcript: Transcript, event: Event) -> None:
    transcript.note_session(text_at(event, "sessionID"))
    kind = event.get("type")
    if kind in ("step_start", "tool_use", "text"):
        transcript.outage, transcript.error, transcript.finished = None, "", False
        if kind == "text":
            transcript.summary = text_at(event, "part", "text") or transcript.summary
    elif kind == "step_finish":
        if (cost := money_at(event, "part", "cost")) is not None:
            transcript.cost_usd = (transcript.cost_usd or 0.0) + cost
        transcript.finished = text_at(event, "part", "reason") == "stop"
    elif kind == "error":
        name, message = text_at(event, "error", "name"), text_at(event, "error", "data", "message")
        transcript.error = shorten(message or name) or "The run failed"
        if name == "ProviderAuthError":
            transcript.outage = Outage("login", transcript.error)
        else:
            transcript.outage = api_outage(dig(event, "error", "data", "statusCode"), message)


def _read_text(transcript: Transcript, line: str) -> None:
    if not (failure := _FAILED_REQUEST.match(line)):
        return
    # The log leaves out the HTTP status.
    message = shorten(failure[1])
    if outage := api_outage(None, message):
        transcript.outage = outage
    elif re.search(r"rate.?limit|too many requests|overloaded", message, re.IGNORECASE):
        transcript.outage = Outage("rate limit", message, certain=False)
    elif "Cannot connect" in message:
        transcript.outage = Outage("network", message, certain=False)


def _files(variables: Mapping[str, str]) -> AgentFiles:
    config = path_from(variables, "XDG_CONFIG_HOME", ".config") / "opencode"
    data = path_from(variables, "XDG_DATA_HOME", ".local/share") / "opencode"
    named = [Path(variables[name]) for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if variables.get(name)]
    settings = [config / name for name in ("opencode.json", "opencode.jsonc", "config.json", "AGENTS.md")]
    return AgentFiles(state=[config, data], settings=[*settings, *named], credentials=[data / "auth.json"])


PRESET = Preset(
    executables=("opencode",),
    keys=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_CONFIG_CONTENT"),
    other_variables=(
        "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "OPENCODE_API_KEY",
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENROUTER_API_KEY",
    ),
    files=_files,
    hosts=("opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com", "openrouter.ai", "*.googleapis.com"),
    arguments=_arguments,
    environment=_environment,
    read_event=_read_event,
    read_text=_read_text,
)
