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
from resolverd.fixes.agents.clouds import AWS, AZURE, GOOGLE
from resolverd.fixes.agents.reader import api_outage, dig, list_at, money_at, shorten, text_at, while_retrying
from resolverd.util.text import text_of

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": AWS,
    "CLAUDE_CODE_USE_MANTLE": AWS,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": AWS,
    "CLAUDE_CODE_USE_VERTEX": GOOGLE,
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": GOOGLE,
    "CLAUDE_CODE_USE_FOUNDRY": AZURE,
}
# Its own names for what failed. They outlast its wordings, and tell a cloud's 403 from any other.
_OUTAGES = {
    "authentication_failed": "login",
    "cloud_credential_error": "login",
    "oauth_org_not_allowed": "login",
    "billing_error": "quota",
    "rate_limit": "rate limit",
}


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
        error, status = text_at(event, "error"), event.get("error_status")
        silence = Outage("network", "The model's server does not answer") if status is None else None
        # Even a 401 may pass: an expired token is refreshed before the next try.
        transcript.outage = while_retrying(_outage(event, status, error) or silence)
    elif kind == "stream_event":
        transcript.outage, transcript.finished = None, False
    elif kind == "assistant":
        _read_message(transcript, event)
    elif kind == "result":
        _read_result(transcript, event)


def _read_message(transcript: Transcript, event: Event) -> None:
    words = "".join(text_at(block, "text") for block in list_at(event, "message", "content"))
    is_own = not event.get("parent_tool_use_id")
    if not event.get("is_api_error_message"):
        transcript.outage, transcript.finished = None, False
        if words and is_own:
            transcript.summary = words
    elif is_own and (outage := _outage(event, event.get("api_error_status"), words)):
        # The result follows, with the cost.
        transcript.outage = while_retrying(outage)


def _outage(event: Event, status: object, words: str) -> Outage | None:
    kind = _OUTAGES.get(text_at(event, "error"))
    return api_outage(status, words) or (Outage(kind, shorten(words)) if kind else None)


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
        status, before = event.get("api_error_status"), transcript.outage
        # The message before it named this error. Or the server never answered, and the last retry said the most.
        still_holds = before and (before.detail == shorten(words) or status is None)
        transcript.outage = api_outage(status, words) or (before if still_holds else None)
    else:
        transcript.outage = None


def _with_settings(variables: Mapping[str, str]) -> Mapping[str, str]:
    """Its sign-in wizard keeps the choice of a cloud in the settings, and those win over the environment."""
    try:
        added = dig(json.loads(text_of(path_from(variables, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json")), "env")
    except (OSError, ValueError):
        return variables
    if not isinstance(added, dict):
        return variables
    return {**variables, **{name: str(value) for name, value in added.items()}}


def _files(variables: Mapping[str, str]) -> AgentFiles:
    account = path_from(variables, "CLAUDE_CONFIG_DIR", "") / ".claude.json"
    settings: list[str | Path] = [account, "settings.json", "CLAUDE.md", "skills", "commands", "agents", "rules"]
    settings += [] if PRESET.clouds_in_use(variables) else keychain(variables, _KEYS)
    return AgentFiles.under(path_from(variables, "CLAUDE_CONFIG_DIR", ".claude"), settings, [".credentials.json"])


PRESET = Preset(
    executables=("claude",),
    keys=(*_KEYS, *_CLOUDS),
    other_variables=(
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_CUSTOM_HEADERS",
        *("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*", "ANTHROPIC_SMALL_FAST_MODEL*"),
        *("ANTHROPIC_AWS_*", "ANTHROPIC_BEDROCK_*", "ANTHROPIC_FOUNDRY_*", "ANTHROPIC_GOOGLE_CLOUD_*"),
        *("ANTHROPIC_VERTEX_*", "CLOUD_ML_REGION", "VERTEX_REGION_*", "CLAUDE_CODE_SKIP_*_AUTH"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_MAX_RETRIES",
        "CLAUDE_CONFIG_DIR",
    ),
    logins=(".claude/.credentials.json", ".claude.json", ".claude/settings.json"),
    login_remedy="put ANTHROPIC_API_KEY in the env_file, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
    with_settings=_with_settings,
    clouds=_CLOUDS,
    files=_files,
    hosts=("api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"),
    arguments=_arguments,
    read_event=_read_event,
)
