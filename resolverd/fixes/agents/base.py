"""What a preset describes: how to start one agent CLI, and how to read what it prints."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# One line of a CLI's output that is a JSON object.
Event = Mapping[str, Any]
_ON = ("1", "true", "yes", "on")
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

    def __add__(self, other: "AgentFiles") -> "AgentFiles":
        return AgentFiles(
            state=[*self.state, *other.state],
            settings=[*self.settings, *other.settings],
            credentials=[*self.credentials, *other.credentials],
        )


@dataclass(frozen=True, kw_only=True)
class Cloud:
    """A cloud's credentials open much besides a model, so an agent gets them only if its own is served there."""

    # Names, or patterns of them.
    variables: tuple[str, ...]
    files: Callable[[Mapping[str, str]], AgentFiles]
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Outage:
    """Why the fixer cannot work at all for now, through no fault of this report."""

    # "login", "quota", "rate limit", "network" or "start".
    kind: str
    detail: str
    # False for what may pass by itself in a few seconds, as one 429 often does.
    certain: bool = True

    def is_free(self, preset: "Preset | None") -> bool:
        """Whether no work can have been done. A command's own words about a login prove nothing."""
        return self.kind == "start" or (self.kind == "login" and preset is not None)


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
    # The variables that each make a login needless, the usual one first.
    keys: tuple[str, ...]
    other_variables: tuple[str, ...]
    # Files under HOME, any of which may hold a login or say where one is. Only their presence is ever looked at.
    logins: tuple[str, ...] = ()
    # What to do for want of a key or a login, where logging in is not the answer.
    login_remedy: str = ""
    # The variables that it will see: those given, and any that its own settings add.
    with_settings: Callable[[Mapping[str, str]], Mapping[str, str]] = lambda variables: variables
    # By the variable that switches to each.
    clouds: Mapping[str, Cloud] = field(default_factory=dict)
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
        """The user's variables that the agent inherits, and that checks and recipes do not. Some are patterns."""
        return tuple(sorted((*self.keys, *self.other_variables)))

    def clouds_in_use(self, variables: Mapping[str, str]) -> list[Cloud]:
        seen = self.with_settings(variables)
        return [cloud for switch, cloud in self.clouds.items() if seen.get(switch, "").strip().lower() in _ON]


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
