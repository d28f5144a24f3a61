"""The user's config file."""

import os
from pathlib import Path
from typing import Annotated, Any

from platformdirs.unix import Unix
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from resolverd.model import Days, FilePath, Flag, Model, Text, Texts, as_list
from resolverd.yamlfile import load_yaml

# The XDG folders on macOS too, so that one set of instructions serves everyone.
_FOLDERS = Unix("resolverd")


def default_playbook_dir() -> Path:
    return _FOLDERS.user_config_path / "playbooks"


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
    checks: dict[str, Text] | None = None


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


class Config(Settings):
    repos: Annotated[tuple[RepoEntry, ...], BeforeValidator(as_list)] = ()
    state_dir: FilePath = Field(default_factory=lambda: _FOLDERS.user_state_path)
    workers: int = Field(default=4, ge=1, le=256)
    _file: Path = PrivateAttr()

    @property
    def file(self) -> Path:
        """Where the config was looked for, whether or not it is there."""
        return self._file


def load_config(named: str | None) -> Config:
    """A config that was asked for by name must exist; the default one need not."""
    named = named or os.environ.get("RESOLVERD_CONFIG")
    file = Path(os.path.expanduser(named)).absolute() if named else _FOLDERS.user_config_path / "config.yaml"
    config = Config.parse(load_yaml(file) if named or os.path.lexists(file) else {}, file)
    config._file = file
    return config
