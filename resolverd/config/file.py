"""The user's config file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from resolverd.config.settings import FOLDERS, Script, Settings
from resolverd.config.temporal import TemporalSettings
from resolverd.config.validation import Days, FilePath, Flag, Model, Text, Texts, as_list, as_word
from resolverd.config.yamlfile import load_yaml
from resolverd.reports.report import short_hash


class RepoEntry(Settings):
    path: FilePath
    trust: Flag | None = None
    short_form_key = "path"

    @classmethod
    def unknown_key(cls, key: str) -> str:
        if key in Config.model_fields:
            return f"{key!r} cannot be set for one repo; move it to the top level"
        return super().unknown_key(key)


Event = Annotated[Literal["failed", "regressed", "resolved", "agent-paused"], BeforeValidator(as_word)]


class NotifyTarget(Model):
    command: Script | None = None
    url: Text | None = None
    events: Annotated[tuple[Event, ...], BeforeValidator(as_list)] = ("failed", "regressed", "agent-paused")
    short_form_key = "url"

    @model_validator(mode="after")
    def _has_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url) or ("://" not in (self.url or "://") and "${" not in (self.url or "")):
            raise ValueError("needs either a command, or a url such as ntfy://topic; give one")
        return self

    @property
    def identity(self) -> str:
        """A hash that stands for the target in the outbox, which must not hold a URL's token."""
        return short_hash(self.command or "", self.url or "")

    @property
    def label(self) -> str:
        if self.command:
            return f"the command `{self.command.split()[0][:40]}`"
        scheme = re.match(r"\w+://", self.url or "")
        return f"the {scheme[0]} URL" if scheme else "the URL"


def host_and_port(listen: str) -> tuple[str, int]:
    """Splits an address to listen on. A bare port is on loopback."""
    found = re.fullmatch(r"(?:(\[[\da-fA-F:]+\]|[\w.-]*):)?(\d{1,5})", listen.strip())
    if not found or int(found[2]) > 65535:
        raise ValueError("is not an address; write one such as 127.0.0.1:8642")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2])


def _check_address(listen: str) -> str:
    host_and_port(listen)
    return listen


class HttpSettings(Model):
    # None: the daemon serves nothing.
    listen: Annotated[Text, AfterValidator(_check_address)] | None = None
    token_file: FilePath | None = None
    allowed_hosts: Texts = ()
    reports_per_minute: int = Field(default=120, ge=1)


class Config(Settings):
    repos: Annotated[tuple[RepoEntry, ...], BeforeValidator(as_list)] = ()
    state_dir: FilePath = Field(default_factory=lambda: FOLDERS.user_state_path)
    workers: int = Field(default=4, ge=1, le=256)
    agent_workers: int = Field(default=2, ge=1, le=32)
    answer_retention_days: Days = 365
    env_file: FilePath | None = None
    notify: Annotated[tuple[NotifyTarget, ...], BeforeValidator(as_list)] = ()
    http: HttpSettings = Field(default_factory=HttpSettings.defaults)
    temporal: TemporalSettings | None = None
    _file: Path = PrivateAttr()

    @model_validator(mode="after")
    def _can_reach_its_workers(self) -> Self:
        every: tuple[Settings, ...] = (self, *self.repos)
        if self.temporal is None and any(each.fix_on == "workers" for each in every):
            raise ValueError("fix_on: workers needs a server; set `temporal` to its address")
        if self.temporal is None and any(each.agent and each.agent.is_only_a_budget for each in every):
            raise ValueError("agent: needs exactly one of preset and command; name the agent to use")
        return self

    @property
    def token_path(self) -> Path:
        return self.http.token_file or self.state_dir / "http-token"

    @property
    def env_path(self) -> Path:
        return self.env_file or FOLDERS.user_config_path / "env"

    @property
    def file(self) -> Path:
        """Where the config was looked for, whether or not it is there."""
        return self._file


def config_file(named: str | None) -> Path:
    named = named or os.environ.get("RESOLVERD_CONFIG")
    return Path(os.path.expanduser(named)).absolute() if named else FOLDERS.user_config_path / "config.yaml"


def load_config(named: str | None) -> Config:
    """Reads the config. One that was asked for by name must exist; the default one need not."""
    file = config_file(named)
    must_read = named or os.environ.get("RESOLVERD_CONFIG") or os.path.lexists(file)
    return config_from(load_yaml(file) if must_read else {}, file)


def default_config(file: Path) -> Config:
    return config_from({}, file)


def config_from(given: dict[str, Any], file: Path) -> Config:
    config = Config.parse(given, file)
    config._file = file
    return config
