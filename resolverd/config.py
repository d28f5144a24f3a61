"""The user's config file."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs.unix import Unix
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from resolverd.model import Days, FilePath, Flag, Land, Model, RepoPaths, Seconds, Text, Texts, as_list, as_word
from resolverd.report import short_hash
from resolverd.template import check_template
from resolverd.yamlfile import load_yaml

# The XDG folders on macOS too, so that one set of instructions serves everyone.
_FOLDERS = Unix("resolverd")
CLOUD, CLOUD_KEY = "cursor-cloud", "CURSOR_API_KEY"
GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
_CLOUD_ONLY = {"api_url", "repository", "poll_interval", "push_unpushed"}


def default_playbook_dir() -> Path:
    return _FOLDERS.user_config_path / "playbooks"


class WorkspaceSettings(Model):
    # Pydantic has a method called copy.
    copy_: RepoPaths = Field(default=(), alias="copy")
    link: RepoPaths = ()
    setup: Texts = ()


def _command(value: Any) -> Any:
    """One string is for the shell, and a list is argv. Either way it ends as a script."""
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        return shlex.join([os.path.expanduser(value[0]), *value[1:]])
    return shlex.quote(value) if isinstance(value, str) and value.startswith("/") and os.path.isfile(value) else value


def _program(name: str, info: ValidationInfo) -> str:
    """A bare name is looked for on PATH."""
    return os.path.join(info.context or "", os.path.expanduser(name)) if "/" in name else name


class FixerSettings(Model):
    """The fix-feature-bug hook, and what the agent shares with it."""

    command: Annotated[Text, BeforeValidator(_command)] | None = None
    timeout: Seconds = 600
    idle_timeout: Seconds | None = None
    max_runs_per_day: int = Field(default=50, ge=0)
    brief: Annotated[FilePath, AfterValidator(check_template)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_command(cls, given: Any) -> Any:
        key = "preset" if "preset" in cls.model_fields else "command"
        return {key: given} if isinstance(given, str) else given


def _fit_for_a_token(url: str) -> str:
    parts = urlsplit(url.strip())
    is_local = parts.hostname in ("localhost", "::1") or re.fullmatch(r"127(?:\.\d+){3}", parts.hostname or "")
    if not parts.hostname or parts.username or not (parts.scheme == "https" or (parts.scheme == "http" and is_local)):
        raise ValueError("a token is sent there, so it must be an https URL, or http on loopback, with no user in it")
    return url.strip().rstrip("/")


ApiUrl = Annotated[Text, AfterValidator(_fit_for_a_token)]


class GithubSettings(Model):
    api_url: ApiUrl = "https://api.github.com"
    # None: from origin's URL.
    repository: Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    poll_interval: Seconds = 15


class AgentSettings(FixerSettings):
    preset: (
        Annotated[Literal["claude", "codex", "cursor", "cursor-cloud", "gemini", "opencode"], BeforeValidator(as_word)]
        | None
    ) = None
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

    @model_validator(mode="after")
    def _names_one_agent(self) -> Self:
        if bool(self.preset) == bool(self.command):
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
    playbook_dirs: Annotated[tuple[FilePath, ...], BeforeValidator(as_list)] = Field(
        default_factory=lambda: (default_playbook_dir(),)
    )
    disabled_playbooks: Texts = ()
    enabled_playbooks: Texts = ()
    pass_env: Texts = ()
    allow_reproduce: Texts = ()
    # None: whatever the repo shows.
    checks: dict[str, Text] | None = None
    check_timeout: Seconds = 600
    # None: the build check.
    after_land: Texts | None = None
    fix_feature_bug: FixerSettings = Field(default_factory=FixerSettings)
    agent: Annotated[AgentSettings | None, BeforeValidator(_off_if_false)] = None
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    protected_paths: Texts = ()
    unprotected_paths: Texts = ()
    max_change_lines: int = Field(default=1000, ge=1)
    max_runs_per_error: int = Field(default=3, ge=1)
    require_proof: Flag = True
    land: Land = "apply"
    github: GithubSettings = Field(default_factory=GithubSettings)


class RepoEntry(Settings):
    path: FilePath
    trust: Flag | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @classmethod
    def unknown_key(cls, key: str) -> str:
        if key in Config.model_fields:
            return f"{key!r} cannot be set for one repo; move it to the top level"
        return super().unknown_key(key)


Event = Annotated[Literal["failed", "regressed", "resolved", "agent-paused"], BeforeValidator(as_word)]


class NotifyTarget(Model):
    command: Annotated[Text, BeforeValidator(_command)] | None = None
    url: Text | None = None
    events: Annotated[tuple[Event, ...], BeforeValidator(as_list)] = ("failed", "regressed", "agent-paused")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.command) == bool(self.url) or ("://" not in (self.url or "://") and "${" not in (self.url or "")):
            raise ValueError("needs either a command, or a url such as ntfy://topic; give one")
        return self

    @property
    def identity(self) -> str:
        """Stands for it in the outbox, where a URL's token must not be."""
        return short_hash(self.command or "", self.url or "")

    @property
    def label(self) -> str:
        scheme = re.match(r"\w+://", self.url or "")
        return (
            f"the command `{self.command.split()[0][:40]}`"
            if self.command
            else f"the {scheme[0] if scheme else ''} URL".replace("  ", " ")
        )


def host_and_port(listen: str) -> tuple[str, int]:
    """A bare port is on loopback."""
    found = re.fullmatch(r"(?:(\[[\da-fA-F:]+\]|[\w.-]*):)?(\d{1,5})", listen.strip())
    if not found or int(found[2]) > 65535:
        raise ValueError("is not an address; write one such as 127.0.0.1:8642")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2])


def _an_address(listen: str) -> str:
    host_and_port(listen)
    return listen


class HttpSettings(Model):
    # None: the daemon serves nothing.
    listen: Annotated[Text, AfterValidator(_an_address)] | None = None
    token_file: FilePath | None = None
    allowed_hosts: Texts = ()
    reports_per_minute: int = Field(default=120, ge=1)


class Config(Settings):
    repos: Annotated[tuple[RepoEntry, ...], BeforeValidator(as_list)] = ()
    state_dir: FilePath = Field(default_factory=lambda: _FOLDERS.user_state_path)
    workers: int = Field(default=4, ge=1, le=256)
    agent_workers: int = Field(default=2, ge=1, le=32)
    answer_retention_days: Days = 365
    env_file: FilePath | None = None
    notify: Annotated[tuple[NotifyTarget, ...], BeforeValidator(as_list)] = ()
    http: HttpSettings = Field(default_factory=HttpSettings)
    _file: Path = PrivateAttr()

    def variable_names(self) -> tuple[str, ...]:
        """All that some repo's commands are given beyond the usual ones, and the keys that we use ourselves."""
        from resolverd.presets import PRESETS

        every = (self, *self.repos)
        named = [each.agent.preset for each in every if each.agent and each.agent.preset]
        presets = [(CLOUD_KEY,) if name == CLOUD else PRESETS[name].variables for name in named]
        presets += [GITHUB_TOKENS for each in every if each.land == "pr" or "github" in each.model_fields_set]
        return tuple(name for names in (*(each.pass_env for each in every), *presets) for name in names)

    @property
    def token_path(self) -> Path:
        return self.http.token_file or self.state_dir / "http-token"

    @property
    def env_path(self) -> Path:
        return self.env_file or _FOLDERS.user_config_path / "env"

    @property
    def file(self) -> Path:
        """Where the config was looked for, whether or not it is there."""
        return self._file


def config_file(named: str | None) -> Path:
    named = named or os.environ.get("RESOLVERD_CONFIG")
    return Path(os.path.expanduser(named)).absolute() if named else _FOLDERS.user_config_path / "config.yaml"


def load_config(named: str | None) -> Config:
    """A config that was asked for by name must exist; the default one need not."""
    file = config_file(named)
    if not (named or os.environ.get("RESOLVERD_CONFIG") or os.path.lexists(file)):
        return default_config(file)
    config = Config.parse(load_yaml(file), file)
    config._file = file
    return config


def salvage_config(named: str | None) -> Config:
    """Only where the state is. A daemon runs on through a broken edit, and must still be possible to pause."""
    file = config_file(named)
    config = Config.parse({"state_dir": load_yaml(file, ours=False).get("state_dir")}, file)
    config._file = file
    return config


def default_config(file: Path) -> Config:
    config = Config()
    config._file = file
    return config
