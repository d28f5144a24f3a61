"""Finds playbook files, and decides which of them a repo uses and in what order."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from resolverd.config.builtin_playbooks import SMOKE_TEST
from resolverd.config.file import Config
from resolverd.config.playbook import Playbook, load_playbook
from resolverd.config.settings import Settings, default_playbook_dir
from resolverd.errors import UsageError, explain

_REPO_FOLDER = ".resolverd"
REPO_PLAYBOOKS = f"{_REPO_FOLDER}/playbooks"
_PACKAGE = Path(__file__).parent.parent


def packaged(folder: str) -> Path:
    """Returns the path of a top-level folder of the source tree, which the wheel carries under data/."""
    installed = _PACKAGE / "data" / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


class PlaybookLoader:
    """Holds the packaged playbooks and those of every `playbook_dirs`, as they were when it was made."""

    def __init__(self, config: Config) -> None:
        # Any of these keeps an engine from starting. Commands that only look, or stop things, go on.
        self.problems: list[str] = []
        self._packaged = self._load_all(packaged("playbooks"), is_packaged=True)
        self._folders: dict[Path, dict[str, Playbook]] = {}
        # Most repos have no playbooks of their own, and share one list.
        self._by_choice: dict[object, tuple[Playbook, ...]] = {}
        for folder in playbook_folders(config):
            if folder != default_playbook_dir() and not os.path.isdir(folder):
                self.problems.append(
                    f"{config.file}: playbook_dirs: {folder} is not a folder; create it or remove it here"
                )
            self._folders[folder] = self._load_all(folder)

    def require_valid(self) -> None:
        if self.problems:
            raise UsageError(self.problems[0])

    def _load_all(self, folder: Path, *, is_packaged: bool = False) -> dict[str, Playbook]:
        playbooks, refused = _load(folder, is_packaged=is_packaged)
        self.problems += refused.values()
        return playbooks

    def for_repo(self, repo: Path, settings: Settings) -> tuple[tuple[Playbook, ...], tuple[str, ...]]:
        """Returns the playbooks in the order they are tried, and why any of the repo's own were refused."""
        if os.access(f"{repo}/{_REPO_FOLDER}", os.F_OK):
            return self._selected(repo, settings)
        choice = (settings.playbook_dirs, settings.enabled_playbooks, settings.disabled_playbooks)
        if choice not in self._by_choice:
            self._by_choice[choice] = self._selected(None, settings)[0]
        return self._by_choice[choice], ()

    def _selected(self, repo: Path | None, settings: Settings) -> tuple[tuple[Playbook, ...], tuple[str, ...]]:
        known, refused = self.known(repo, settings)
        return (SMOKE_TEST, *(playbook for playbook in known if is_selected(playbook, settings))), refused

    def known(self, repo: Path | None, settings: Settings) -> tuple[list[Playbook], tuple[str, ...]]:
        """Like `for_repo`, but with the playbooks that the config turns off, and without the built-in ones."""
        known = dict(self._packaged)
        for folder in settings.playbook_dirs:
            known |= self._folders[folder]
        own, refused = _load(repo / REPO_PLAYBOOKS) if repo else ({}, {})
        # A broken file was meant to replace the playbook of its name, so that one must not run instead.
        known = {name: playbook for name, playbook in known.items() if name not in refused} | own
        return sorted(known.values(), key=lambda playbook: (playbook.order, playbook.name)), tuple(refused.values())


def playbook_folders(config: Config) -> list[Path]:
    per_repo = [
        folder for entry in config.repos if "playbook_dirs" in entry.model_fields_set for folder in entry.playbook_dirs
    ]
    return list(dict.fromkeys([*config.playbook_dirs, *per_repo]))


def playbook_files(folder: Path | str) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [Path(folder, name) for name in names if name.lower().endswith((".yaml", ".yml")) and name[0] not in ".#~"]


def is_selected(playbook: Playbook, settings: Settings) -> bool:
    def listed(patterns: tuple[str, ...]) -> bool:
        return bool(patterns) and any(fnmatchcase(playbook.name, pattern) for pattern in patterns)

    return not listed(settings.disabled_playbooks) and (not playbook.opt_in or listed(settings.enabled_playbooks))


def _load(folder: Path, *, is_packaged: bool = False) -> tuple[dict[str, Playbook], Mapping[str, str]]:
    playbooks: dict[str, Playbook] = {}
    refused: dict[str, str] = {}
    try:
        files = playbook_files(folder)
    except OSError as error:
        return {}, {"": explain(error, folder)}
    for file in files:
        try:
            playbook = load_playbook(file, is_packaged=is_packaged)
            if playbook.name in playbooks:
                raise UsageError(f"{file}: another file in its folder is also named {playbook.name!r}; rename one")
            playbooks[playbook.name] = playbook
        except UsageError as error:
            refused[file.stem] = str(error)
    return playbooks, refused
