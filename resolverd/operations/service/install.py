"""Installs and removes the service."""

import contextlib
import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.env_file import add_to_env_file
from resolverd.config.file import Config
from resolverd.errors import ResolverdError, UsageError
from resolverd.operations.service.managers import Manager, is_installed
from resolverd.operations.service.units import Invocation
from resolverd.operations.service.variables import for_env_file
from resolverd.util.files import write_atomically


@dataclass(frozen=True, kw_only=True)
class Installed:
    files: list[Path]
    # Earlier versions of those files, which may hold the user's edits.
    backups: list[Path]
    variables: list[str]


def install(manager: Manager, config: Config, *, timer: bool) -> Installed:
    """Writes the service's files and starts it. If it cannot start, the earlier files are put back."""
    if not config.repos:
        raise UsageError(f"{config.file}: lists no repos, so a service would have none to watch; run `resolverd init`")
    wanted = {
        file: os.fsencode(text)
        for file, text in manager.render(Invocation.of_this_process(config), timer=timer).items()
    }
    before = {file: file.read_bytes() for file in manager.files if file.exists()}
    variables = add_to_env_file(config.env_path, for_env_file(config))
    if before.keys() - wanted.keys():  # From the daemon to the timer, or back.
        manager.disable()
    backups = {_backup_of(file, data): data for file, data in before.items() if wanted.get(file) != data}
    _write_or_remove(backups)
    _write_or_remove(dict.fromkeys(before.keys() - wanted.keys()) | wanted)
    try:
        manager.enable()
    except ResolverdError:
        if not before:
            with contextlib.suppress(ResolverdError):
                manager.disable()
        _write_or_remove(dict.fromkeys(wanted) | before)
        with contextlib.suppress(ResolverdError):
            manager.enable() if before else manager.reload_files()
        raise
    return Installed(files=list(wanted), backups=list(backups), variables=variables)


def uninstall(manager: Manager) -> list[Path]:
    """Removes the service's files, and returns them. The config, the env_file and state_dir stay."""
    present = [file for file in manager.files if file.exists()]
    if present:
        manager.disable()
        _write_or_remove(dict.fromkeys(present))
        manager.reload_files()
    return present


def require_installed(manager: Manager) -> Manager:
    if not is_installed(manager):
        raise ResolverdError(f"{manager.files[0]}: no service is installed; run `resolverd service install`")
    return manager


def _backup_of(file: Path, data: bytes) -> Path:
    names = (file.with_name(f"{file.name}.bak{number or ''}") for number in itertools.count())
    return next(name for name in names if not name.exists() or name.read_bytes() == data)


def _write_or_remove(files: Mapping[Path, bytes | None]) -> None:
    for file, data in files.items():
        if data is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file.resolve(), data, 0o644)
