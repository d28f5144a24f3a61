"""What a preset describes: how to start one agent CLI, and how to read what it prints."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MAX_DETAIL = 300


@dataclass(frozen=True, kw_only=True)
class Launch:
    """The brief always goes on stdin, and the workspace is the current folder."""

    workspace: Path
    # The shell commands that the agent needs leave to run.
    checks: tuple[str, ...]
    model: str | None = None
    extra_args: tuple[str, ...] = ()
    # Set to carry on an earlier conversation.
    session: str | None = None
    # What is left of the day's money.
    budget_usd: float | None = None


@dataclass(frozen=True)
class Outage:
    """The agent cannot work at all for now, through no fault of this report."""

    # "login", "quota", "rate limit" or "network".
    kind: str
    detail: str
    # False for what may pass by itself in a few seconds, as one 429 often does.
    certain: bool = True


@dataclass
class Transcript:
    """What the output has shown so far."""

    session: str | None = None
    # The agent's last words.
    summary: str = ""
    # For the whole conversation up to now, resumed rounds included. None where the CLI does not say.
    cost_usd: float | None = None
    # Cleared again when the agent is seen to get on with its work.
    outage: Outage | None = None
    # Why the CLI says that it stopped short, if it does.
    error: str = ""
    # It has printed its last event. Some then hang instead of exiting.
    finished: bool = False


@dataclass(frozen=True, kw_only=True)
class Preset:
    # The first of these on PATH is used.
    executables: tuple[str, ...]
    # The user's variables that the agent inherits, and that checks and recipes do not.
    variables: tuple[str, ...]
    # Those of them that are credentials, the usual one first.
    keys: tuple[str, ...]
    # Files under HOME, any of which may hold a login or say where one is. Only their presence is ever looked at.
    logins: tuple[str, ...] = ()
    arguments: Callable[[Launch], list[str]]
    environment: Callable[[Launch], Mapping[str, str]] = field(default=lambda launch: {})
    # Called for each line of stdout or stderr that is a JSON object.
    read_event: Callable[[Transcript, Mapping[str, Any]], None]
    # Called for each other line.
    read_text: Callable[[Transcript, str], None]
    # Exit codes that by themselves mean an outage, and its kind.
    outage_codes: Mapping[int, str] = field(default_factory=dict)


_SHELL_PIECE = re.compile(
    r"""
      (?P<redirection> \s* (?:(?<!\S)\d+|&)? [<>]+&? \s* [^\s;&|()]+ )
    | (?P<separator> [;&|()\n] )
    | '[^']*' | "(?:\\.|[^"\\])*" | \\. | \$\( [^()]* \) | .
    """,
    re.VERBOSE | re.DOTALL,
)


def commands_in(checks: Iterable[str]) -> list[str]:
    """Permission rules judge each command of a compound line by itself, as text, so the quotes are kept."""
    commands = []
    for check in checks:
        commands.append("")
        for piece in _SHELL_PIECE.finditer(check):
            if piece["separator"]:
                commands.append("")
            elif not piece["redirection"]:
                commands[-1] += piece[0]
    return list(dict.fromkeys(filter(None, map(str.strip, commands))))


def dig(value: object, *keys: str) -> object:
    """Any release of a CLI may change the shape of its events, so nothing about it is assumed."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    # JSON can spell a lone surrogate, which could not be written to a file afterwards.
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def money_at(value: object, *keys: str) -> float | None:
    found = dig(value, *keys)
    if isinstance(found, bool) or not isinstance(found, int | float) or not 0 <= found < 1e9:
        return None
    return float(found)


def note_session(transcript: Transcript, session: str) -> None:
    # It comes back as an argument, where it must not pass for an option.
    if re.fullmatch(r"\w[\w.:-]{0,199}", session):
        transcript.session = session


def brief(text: str) -> str:
    return " ".join(text.split())[:MAX_DETAIL]


def ignore_text(transcript: Transcript, line: str) -> None:
    pass
