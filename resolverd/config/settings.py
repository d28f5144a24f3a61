"""The config's keys that can differ from repo to repo."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs.unix import Unix
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_serializer, model_validator

from resolverd.config.brief_template import check_template
from resolverd.config.preset_names import PresetName
from resolverd.config.validation import (
    Days,
    FilePath,
    Flag,
    Land,
    Model,
    RepoPath,
    RepoPaths,
    Seconds,
    Text,
    Texts,
    as_list,
    as_word,
)

# The XDG folders on macOS too, so that one set of instructions serves everyone.
FOLDERS = Unix("resolverd")
CLOUD, CLOUD_KEY = "cursor-cloud", "CURSOR_API_KEY"
GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
_CLOUD_ONLY = {"api_url", "repository", "poll_interval", "push_unpushed"}


def default_playbook_dir() -> Path:
    return FOLDERS.user_config_path / "playbooks"


class WorkspaceSettings(Model):
    # Pydantic has a method called copy.
    copy_: RepoPaths = Field(default=(), alias="copy")
    link: RepoPaths = ()
    setup: Texts = ()


SandboxMode = Literal["off", "auto", "required"]
FilePaths = Annotated[tuple[FilePath, ...], BeforeValidator(as_list)]


def _as_mode(value: Any) -> Any:
    # Other YAML tools write `off` back as `false`.
    return "off" if as_word(value) in ("false", "no") else as_word(value)


class SandboxAllow(Model):
    """What confined commands get beyond the usual."""

    read: FilePaths = ()
    write: FilePaths = ()
    network: Flag = False
    # For sandbox-runtime, which opens the network only to hosts that are named.
    hosts: Texts = ()


class RepoSandboxAllow(SandboxAllow):
    # The user's own `after_land` steps run unconfined, as one that restarts a server must.
    after_land: Flag = False


class CheckSettings(Model):
    command: Text
    # A pattern for the JUnit XML that the command writes.
    results: RepoPath | None = None

    @model_serializer
    def _as_written(self) -> str | dict[str, str]:
        # Failed reports are stored with a hash of the settings, and are tried again if it changes.
        return {"command": self.command, "results": self.results} if self.results else self.command


def _as_check(value: Any) -> Any:
    return value if isinstance(value, dict) else {"command": value}


def _as_script(value: Any) -> Any:
    """Returns a command as a shell script. A string is one already, and a list is argv."""
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        return shlex.join([os.path.expanduser(value[0]), *value[1:]])
    return shlex.quote(value) if isinstance(value, str) and value.startswith("/") and os.path.isfile(value) else value


Script = Annotated[Text, BeforeValidator(_as_script)]


def _program(name: str, info: ValidationInfo) -> str:
    """Resolves a program's path against the config file. A bare name stays, to be looked for on PATH."""
    return os.path.join(info.context or "", os.path.expanduser(name)) if "/" in name else name


class FixerSettings(Model):
    """The settings of the fix-feature-bug hook, all of which the agent has too."""

    command: Script | None = None
    timeout: Seconds = 600
    idle_timeout: Seconds | None = None
    max_runs_per_day: int = Field(default=50, ge=0)
    brief: Annotated[FilePath, AfterValidator(check_template)] | None = None
    sandbox_allow: SandboxAllow = Field(default_factory=SandboxAllow.defaults)
    short_form_key = "command"


def _check_api_url(url: str) -> str:
    parts = urlsplit(url.strip())
    is_local = parts.hostname in ("localhost", "::1") or re.fullmatch(r"127(?:\.\d+){3}", parts.hostname or "")
    if not parts.hostname or parts.username or not (parts.scheme == "https" or (parts.scheme == "http" and is_local)):
        raise ValueError("a token is sent there, so it must be an https URL, or http on loopback, with no user in it")
    return url.strip().rstrip("/")


ApiUrl = Annotated[Text, AfterValidator(_check_api_url)]


class GithubSettings(Model):
    api_url: ApiUrl = "https://api.github.com"
    # None: from origin's URL.
    repository: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    poll_interval: Seconds = 15


class AgentSettings(FixerSettings):
    preset: Annotated[PresetName, BeforeValidator(as_word)] | None = None
    model: Text | None = None
    extra_args: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    executable: Annotated[Text, AfterValidator(_program)] | None = None
    timeout: Seconds = 1200
    max_runs_per_day: int = Field(default=20, ge=0)
    max_usd_per_day: float = Field(default=10, ge=0)
    api_url: ApiUrl = "https://api.cursor.com"
    # None: from origin's URL.
    repository: Text | None = None
    # Between any two polls, of all runs together. With a few launches and cancels, that is Cursor's 20 a minute.
    poll_interval: Seconds = 4
    push_unpushed: Flag = False
    short_form_key = "preset"

    @property
    def is_only_a_budget(self) -> bool:
        """Whether it names no agent, and only caps what those of the workers may spend."""
        return bool(self.model_fields_set) and self.model_fields_set <= {"max_runs_per_day", "max_usd_per_day"}

    @model_validator(mode="after")
    def _names_one_agent(self) -> Self:
        if bool(self.preset) == bool(self.command) and not self.is_only_a_budget:
            raise ValueError("needs exactly one of preset and command; name the agent to use")
        if self.command and (stray := sorted({"model", "extra_args", "executable"} & self.model_fields_set)):
            raise ValueError(f"{stray[0]} is for a preset; with command, write it into the command")
        others = {"extra_args", "executable", "idle_timeout"} if self.preset == CLOUD else _CLOUD_ONLY
        if stray := sorted(others & self.model_fields_set):
            raise ValueError(
                f"{stray[0]} is {'not' if self.preset == CLOUD else 'only'} for the preset {CLOUD}; remove it"
            )
        return self


def _off_if_false(value: Any) -> Any:
    return None if as_word(value) in ("false", "off", "no", "none") else value


class Settings(Model):
    """The keys that can be set for all repos, and again for one."""

    retention_days: Days = 30
    max_attempts: int = Field(default=3, ge=1)
    playbook_dirs: FilePaths = Field(default_factory=lambda: (default_playbook_dir(),))
    disabled_playbooks: Texts = ()
    enabled_playbooks: Texts = ()
    pass_env: Texts = ()
    allow_reproduce: Texts = ()
    # None: those discovered in the repo.
    checks: dict[str, Annotated[CheckSettings, BeforeValidator(_as_check)]] | None = None
    check_timeout: Seconds = 600
    isolated_checks: Flag = False
    # None: the build check.
    after_land: Texts | None = None
    fix_feature_bug: FixerSettings = Field(default_factory=FixerSettings.defaults)
    agent: Annotated[AgentSettings | None, BeforeValidator(_off_if_false)] = None
    fix_on: Annotated[Literal["here", "workers"], BeforeValidator(as_word)] = "here"
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings.defaults)
    sandbox: Annotated[SandboxMode, BeforeValidator(_as_mode)] = "off"
    sandbox_allow: RepoSandboxAllow = Field(default_factory=RepoSandboxAllow.defaults)
    protected_paths: Texts = ()
    unprotected_paths: Texts = ()
    max_change_lines: int = Field(default=1000, ge=1)
    max_runs_per_error: int = Field(default=3, ge=1)
    require_proof: Flag = True
    land: Land = "apply"
    github: GithubSettings = Field(default_factory=GithubSettings.defaults)
