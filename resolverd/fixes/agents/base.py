"""What a preset describes: how to start one agent CLI, and how to read what it prints."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# One line of a CLI's output that is a JSON object.
Event = Mapping[str, Any]
_SHELL_PIECE = re.compile(
    r"""
      (?P<redirection> \s* (?:(?<!\S)\d+|&)? [<>]+&? \s* [^\s;&|()]+ )
    | (?P<separator> [;&|()\n] )
    | '[^']*' | "(?:\\.|[^"\\])*" | \\. | \$\( [^()]* \) | .
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What one run of the CLI is asked for. The brief goes on stdin, and the workspace is the current folder."""

    workspace: Path
    # The shell commands that the agent must be allowed to run.
    checks: tuple[str, ...]
    model: str | None = None
    extra_args: tuple[str, ...] = ()
    # Set to carry on an earlier conversation.
    session: str | None = None
    # What is left of the day's money.
    budget_usd: float | None = None
    # False inside a sandbox of ours in which no other would start.
    can_make_sandbox: bool = True


@dataclass(frozen=True, kw_only=True)
class AgentFiles:
    """What a CLI needs from the home folder, when the sandbox hides that."""

    # Folders that it writes. It gets empty ones, without the user's own conversations.
    state: Sequence[Path] = ()
    # Files and folders that it reads.
    settings: Sequence[Path] = ()
    # Files that hold its login, and that it rewrites when that expires.
    credentials: Sequence[Path] = ()

    @classmethod
    def under(cls, folder: Path, settings: Sequence[str | Path], credentials: Sequence[str]) -> "AgentFiles":
        return cls(
            state=[folder],
            settings=[folder / name for name in settings],
            credentials=[folder / name for name in credentials],
        )


@dataclass(frozen=True)
class Outage:
    """Why the fixer cannot work at all for now, through no fault of this report."""

    # "login", "quota", "rate limit", "network" or "start".
    kind: str
    detail: str
    # False for what may pass by itself in a few seconds, as one 429 often does.
    certain: bool = True


@dataclass
class Transcript:
    """What the output has shown so far."""

    session: str | None = None
    # The agent's last message.
    summary: str = ""
    # For the whole conversation up to now, resumed rounds included. None where the CLI does not say.
    cost_usd: float | None = None
    # Cleared again when the agent is seen to get on with its work.
    outage: Outage | None = None
    # Why the CLI says that it stopped short, if it does.
    error: str = ""
    # It has printed its last event. Some then hang instead of exiting.
    finished: bool = False

    def note_session(self, session: str) -> None:
        # It comes back as an argument, where it must not pass for an option.
        if re.fullmatch(r"\w[\w.:-]{0,199}", session):
            self.session = session


@dataclass(frozen=True, kw_only=True)
class Preset:
    # The first of these on PATH is used.
    executables: tuple[str, ...]
    # The variables that hold credentials, the usual one first.
    keys: tuple[str, ...]
    other_variables: tuple[str, ...]
    # Files under HOME, any of which may hold a login or say where one is. Only their presence is ever looked at.
    logins: tuple[str, ...] = ()
    # From its variables.
    files: Callable[[Mapping[str, str]], AgentFiles]
    # Those that it calls by default, for a sandbox that opens the network only by name.
    hosts: tuple[str, ...]
    has_own_sandbox: bool = False
    arguments: Callable[[Launch], list[str]]
    environment: Callable[[Launch], Mapping[str, str]] = lambda launch: {}
    # Called for each line of stdout or stderr that is a JSON object.
    read_event: Callable[[Transcript, Event], None]
    # Called for each other line.
    read_text: Callable[[Transcript, str], None] = lambda transcript, line: None
    # Exit codes that by themselves mean an outage, and its kind.
    outage_codes: Mapping[int, str] = field(default_factory=dict)

    @property
    def variables(self) -> tuple[str, ...]:
        """The user's variables that the agent inherits, and that checks and recipes do not."""
        return tuple(sorted((*self.keys, *self.other_variables)))


def commands_in(checks: Iterable[str]) -> list[str]:
    """Splits compound lines into their commands, quotes kept: permission rules match each by itself, as text."""
    commands = []
    for check in checks:
        commands.append("")
        for piece in _SHELL_PIECE.finditer(check):
            if piece["separator"]:
                commands.append("")
            elif not piece["redirection"]:
                commands[-1] += piece[0]
    return list(dict.fromkeys(filter(None, map(str.strip, commands))))


def path_from(variables: Mapping[str, str], name: str, usual: str) -> Path:
    """Returns the path that the variable names, or else the usual one under the home folder."""
    return Path.home() / (variables.get(name) or usual)


def keychain(variables: Mapping[str, str], keys: Sequence[str]) -> list[Path]:
    """Returns the folder in which macOS keeps a login, unless a key makes it needless: it holds much else."""
    return [] if any(map(variables.get, keys)) else [Path.home() / "Library/Keychains"]


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []
