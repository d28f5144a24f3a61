"""Which repos there are, and all that applies in each."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.catalog import Catalog
from resolverd.config import RepoEntry, Settings, load_config
from resolverd.errors import ResolverdError, UsageError
from resolverd.foundation import DEFAULT_FOLDER, FILE_NAME, Foundation, load_foundation
from resolverd.inbox.folder import stamp_of
from resolverd.playbook import Playbook
from resolverd.state import State


@dataclass(frozen=True, slots=True)
class Listing:
    """A repo as the user named it, before anything in it is read."""

    path: Path
    entry: RepoEntry | None
    exact: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Repo:
    path: Path
    report_folder: Path
    settings: Settings
    foundation: Foundation
    trusted: bool
    playbooks: tuple[Playbook, ...]
    refused_playbooks: tuple[str, ...]

    @property
    def resolving(self) -> bool:
        return self.foundation.error_debugging.enabled


class Setup:
    """The config, the playbooks and the repos asked for. A reload makes a new one."""

    def __init__(self, config_file: str | None, arguments: Sequence[str] = ()) -> None:
        self.config = load_config(config_file)
        self.state = State(self.config.state_dir)
        self.catalog = Catalog(self.config)
        self._trust_signs = stamp_of(self.state.trust_file)
        self.trusted = self.state.trusted()
        self.arguments = [os.path.abspath(os.path.expanduser(argument)) for argument in arguments]
        self._defaults = Settings.model_construct(**{key: getattr(self.config, key) for key in Settings.model_fields})
        self._no_foundation = Foundation()
        # What each pattern matched, and which of those folders were not repos yet.
        self._matches: dict[str, tuple[list[str], list[str]]] = {}

    def reread_trust(self) -> None:
        signs = stamp_of(self.state.trust_file)
        if signs != self._trust_signs:
            self.trusted, self._trust_signs = self.state.trusted(), signs

    def require_repos(self) -> None:
        """Fall back on the current repo, and refuse arguments that name nothing."""
        for argument in self.arguments:
            if not is_pattern(argument) and not is_repo(argument):
                _check_plain_folder(Path(argument))
        if not self.arguments and not self.config.repos:
            here = current_repo()
            if here is None:
                raise UsageError(f"no repos: name some, run this inside one, or list them in {self.config.file}")
            self.arguments = [str(here)]

    def has_same_matches(self) -> bool:
        """Whether the patterns find what they did for `listings`. It costs a directory listing each, and no more."""
        return all(
            _glob(pattern) == matches and not any(map(is_repo, others))
            for pattern, (matches, others) in self._matches.items()
        )

    def listings(self) -> dict[Path, Listing]:
        self._matches.clear()
        configured = self._expand([(str(entry.path), entry) for entry in self.config.repos])
        if not self.arguments:
            return configured
        return {
            path: Listing(path, configured[path].entry, listing.exact or configured[path].exact)
            if path in configured
            else listing
            for path, listing in self._expand([(argument, None) for argument in self.arguments]).items()
        }

    def repo(self, listing: Listing) -> Repo:
        if not os.path.isdir(listing.path):
            os.stat(listing.path)  # Says whether it is absent or denied.
            raise ResolverdError(f"{listing.path}: not a folder; name a repo")
        foundation = load_foundation(listing.path) or self._no_foundation
        settings = self._settings(listing.entry, foundation)
        trusted = self.trusts(listing)
        playbooks, refused = self.catalog.for_repo(listing.path, settings) if trusted else ((), ())
        return Repo(
            path=listing.path,
            report_folder=listing.path / foundation.error_reporting.output_directory,
            settings=settings,
            foundation=foundation,
            trusted=trusted,
            playbooks=playbooks,
            refused_playbooks=refused,
        )

    def trusts(self, listing: Listing) -> bool:
        stated = listing.entry.trust if listing.entry else None
        return listing.path in self.trusted or (listing.exact if stated is None else stated)

    def _settings(self, entry: RepoEntry | None, foundation: Foundation) -> Settings:
        overrides: dict[str, object] = {}
        if foundation.error_reporting.retention_days is not None:
            overrides["retention_days"] = foundation.error_reporting.retention_days
        if entry:
            overrides |= {key: value for key, value in entry.given().items() if key in Settings.model_fields}
        return self._defaults.model_copy(update=overrides) if overrides else self._defaults

    def _expand(self, named: list[tuple[str, RepoEntry | None]]) -> dict[Path, Listing]:
        """An exact entry wins over a pattern, and an earlier one over a later."""
        exact: dict[Path, Listing] = {}
        matched: dict[Path, Listing] = {}
        for text, entry in named:
            if is_pattern(text):
                matches, others = self._matches[text] = _glob(text), []
                for match in matches:
                    if is_repo(match):
                        path = Path(os.path.realpath(match))
                        matched.setdefault(path, Listing(path, entry, exact=False))
                    else:
                        others.append(match)
            else:
                path = Path(os.path.realpath(text))
                exact.setdefault(path, Listing(path, entry, exact=True))
        return matched | exact


def is_pattern(path: str) -> bool:
    return glob.has_magic(path) and not os.path.isdir(path)


def is_repo(path: Path | str) -> bool:
    return any(os.path.exists(f"{path}/{sign}") for sign in (".git", DEFAULT_FOLDER, FILE_NAME))


def current_repo() -> Path | None:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if is_repo(folder)), None)


def _check_plain_folder(folder: Path) -> None:
    """It may become a repo, but more often it is one level above or below what was meant."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder}: not a folder; name a repo")
    if any(map(is_repo, _glob(f"{folder}/*"))):
        raise UsageError(f"{folder}: not a repo, but it holds some; name them, or use the pattern '{folder}/*'")
    if around := next(filter(is_repo, folder.parents), None):
        raise UsageError(f"{folder}: not the root of a repo; name {around}")


def _glob(pattern: str) -> list[str]:
    # Brackets in the name of a folder that exists are part of its name.
    base = next(parent for parent in Path(pattern).parents if os.path.isdir(parent))
    matches = glob.glob(os.path.relpath(pattern, base), root_dir=base, recursive=True)
    return [f"{base}/{match}" for match in sorted(matches)]
