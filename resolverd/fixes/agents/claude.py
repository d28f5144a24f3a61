"""Claude Code."""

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
    keychain,
    option,
    path_from,
)
from resolverd.fixes.agents.reader import api_outage, list_at, money_at, shorten, text_at, while_retrying


def _arguments(launch: Launch) -> list[str]:
    # The rules go in as settings, because --allowedTools splits a value at commas and spaces after a parenthesis.
    rules = [f"Bash({_escape(command)} *)" for command in commands_in(launch.checks)]
    # A command that expands a variable is allowed only by an exact rule.
    rules += [f"Bash({_escape(check)})" for check in launch.checks]
    arguments = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
    # Otherwise a retry that got through shows nothing until the model has finished thinking.
    arguments += ["--include-partial-messages"]
    # Hooks in the repo's own settings would run unasked, and the agent can edit that file.
    arguments += ["--setting-sources", "user", "--settings", json.dumps({"permissions": {"allow": rules}})]
    if launch.budget_usd is not None:
        # It refuses a budget of zero.
        arguments += ["--max-budget-usd", f"{max(launch.budget_usd, 0.0001):.4f}"]
    return [*arguments, *option("--model", launch.model), *option("--resume", launch.session), *launch.extra_args]


def _escape(command: str) -> str:
    # Once for the pattern, and once more for the rule around it.
    return re.sub(r"[\\()]", r"\\\g<0>", re.sub(r"[\\*]", r"\\\g<0>", command))


def _read_event(transcript: Transcript, event: Event) -> None:
    transcript.note_session(text_at(event, "session_id"))
    kind = event.get("type")
    if kind == "system" and event.get("subtype") == "api_retry":
        transcript.outage = _retry_outage(event)
    elif kind == "stream_event":
        transcript.outage, transcript.finished = None, False
    elif kind == "assistant" and not event.get("is_api_error_message"):
        transcript.outage, transcript.finished = None, False
        words = "".join(text_at(block, "text") for block in list_at(event, "message", "content"))
        if words and not event.get("parent_tool_use_id"):
            transcript.summary = words
    elif kind == "result":
        _read_result(transcript, event)


def _retry_outage(event: Event) -> Outage | None:
    status, error = event.get("error_status"), text_at(event, "error")
    if status is None:
        return Outage("network", "The model's server does not answer", certain=False)
    # Even a 401 may pass: an expired token is refreshed before the next try.
    return while_retrying(api_outage(status, error))


def _read_result(transcript: Transcript, event: Event) -> None:
    transcript.finished = True
    # A running total, but a round that fails before its first request reports zero.
    if (cost := money_at(event, "total_cost_usd")) is not None:
        transcript.cost_usd = max(cost, transcript.cost_usd or 0.0)
    words = text_at(event, "result")
    # The subtype says "success" even after an API error.
    if not event.get("is_error"):
        transcript.outage, transcript.error, transcript.summary = None, "", words or transcript.summary
        return
    errors = "; ".join(text_at(error) for error in list_at(event, "errors"))
    transcript.error = shorten(errors or words or text_at(event, "subtype"))
    if event.get("terminal_reason", "api_error") == "api_error":
        status = event.get("api_error_status")
        # With no status, the server never answered, and the last retry said the most.
        transcript.outage = api_outage(status, words) or (transcript.outage if status is None else None)
    else:
        transcript.outage = None


def _files(variables: Mapping[str, str]) -> AgentFiles:
    account = path_from(variables, "CLAUDE_CONFIG_DIR", "") / ".claude.json"
    settings: list[str | Path] = [account, "settings.json", "CLAUDE.md", "skills", "commands", "agents", "rules"]
    settings += keychain(variables, PRESET.keys)
    return AgentFiles.under(path_from(variables, "CLAUDE_CONFIG_DIR", ".claude"), settings, [".credentials.json"])


PRESET = Preset(
    executables=("claude",),
    keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    other_variables=(
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_MODEL",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_MAX_RETRIES",
        "CLAUDE_CONFIG_DIR",
    ),
    logins=(".claude/.credentials.json", ".claude.json", ".claude/settings.json"),
    files=_files,
    hosts=("api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"),
    arguments=_arguments,
    read_event=_read_event,
)
