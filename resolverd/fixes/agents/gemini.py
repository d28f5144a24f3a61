"""Google's Gemini CLI."""

import re
from collections.abc import Mapping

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
from resolverd.fixes.agents.clouds import GOOGLE
from resolverd.fixes.agents.reader import api_outage, shorten, text_at, while_retrying

MAX_SUMMARY = 100_000
_RETRY = re.compile(r"Attempt \d+ failed(?: with status (\d{3}))?")
_LOGIN = re.compile(
    r"Please set an Auth method|When using Gemini API, you must specify"
    r"|(?:Error authenticating: |An unexpected critical error occurred: ?)?(?:IneligibleTier|ProjectIdRequired)Error: "
)


def _arguments(launch: Launch) -> list[str]:
    arguments = ["--output-format", "stream-json", "--approval-mode", "auto_edit", "--skip-trust"]
    # The option is split at every comma, so a command that holds one cannot be named.
    arguments += [
        f"--allowed-tools=run_shell_command({each})" for each in commands_in(launch.checks) if "," not in each
    ]
    return [*arguments, *option("--model", launch.model), *option("--resume", launch.session), *launch.extra_args]


def _read_event(transcript: Transcript, event: Event) -> None:
    kind = event.get("type")
    if kind == "init":
        transcript.note_session(text_at(event, "session_id"))
    elif kind == "tool_use":
        # Its words come in fragments, and those before a tool call are not its last.
        transcript.outage, transcript.summary = None, ""
    elif kind == "message" and event.get("role") == "assistant":
        transcript.outage, transcript.summary = None, (transcript.summary + text_at(event, "content"))[-MAX_SUMMARY:]
    elif kind == "result":
        transcript.finished = True
        if event.get("status") == "error":
            transcript.error = shorten(text_at(event, "error", "message")) or "The run failed"
            transcript.outage = _outage(None, transcript.error)
        else:
            transcript.outage = None


def _read_text(transcript: Transcript, line: str) -> None:
    # For minutes of retries, these lines on stderr are the only sign.
    if retry := _RETRY.match(line):
        transcript.outage = while_retrying(_outage(int(retry[1]) if retry[1] else None, line)) or transcript.outage
    elif _LOGIN.match(line):
        transcript.outage, transcript.error = Outage("login", shorten(line)), shorten(line)


def _outage(status: int | None, message: str) -> Outage | None:
    if "fetch failed" in message:
        return Outage("network", shorten(message), certain=False)
    return api_outage(status, message)


def _files(variables: Mapping[str, str]) -> AgentFiles:
    own = path_from(variables, "GEMINI_CLI_HOME", "") / ".gemini"
    settings = ("settings.json", ".env", "GEMINI.md", "google_accounts.json")
    return AgentFiles.under(own, settings, ["oauth_creds.json", "gemini-credentials.json"]) + GOOGLE.files(variables)


PRESET = Preset(
    executables=("gemini",),
    # Google refuses a personal login. One with a licence names its project, as Vertex does.
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"),
    other_variables=(
        "CLOUDSDK_CONFIG",
        "GEMINI_CLI_HOME",
        "GEMINI_MODEL",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_GENAI_USE_GCA",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "GOOGLE_VERTEX_BASE_URL",
    ),
    logins=(".gemini/.env", ".gemini/gemini-credentials.json"),
    login_remedy="put GEMINI_API_KEY in the env_file; a Google login needs a licence, and GOOGLE_CLOUD_PROJECT",
    files=_files,
    hosts=("*.googleapis.com",),
    arguments=_arguments,
    read_event=_read_event,
    read_text=_read_text,
    # It exits with the HTTP status, of which one byte survives.
    outage_codes={41: "login", 401 % 256: "login", 429 % 256: "rate limit"},
)
