"""Which repos there are, and all that applies in each."""

import copy
import functools
import itertools
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.config.builtin_playbooks import CHECKUP
from resolverd.config.discovery import (
    PatternMatches,
    Worktrees,
    check_plain_folder,
    current_repo,
    is_bare,
    is_pattern,
    is_repo,
)
from resolverd.config.env_file import read_env_file
from resolverd.config.file import Config, RepoEntry
from resolverd.config.foundation import Foundation, load_foundation
from resolverd.config.playbook import Playbook
from resolverd.config.playbook_loader import PlaybookLoader, is_selected
from resolverd.config.repo_lists import RepoList
from resolverd.config.settings import Settings
from resolverd.config.state_dir import StateDir
from resolverd.config.temporal import TemporalSettings
from resolverd.errors import ResolverdError, UsageError
from resolverd.reports.report import short_hash
from resolverd.util.spelling import real_path
from resolverd.util.worktrees import label_of, main_checkout

OWN_HOOK = ".resolverd/fix-feature-bug"
# Past this many repos they take turns, so that looking for worktrees costs a sweep about a millisecond at most.
_REPOS_PER_LOOK = 250


@dataclass(frozen=True, slots=True)
class Listing:
    """A repo as the user named it, or one of its worktrees, before anything in it is read."""

    path: Path
    entry: RepoEntry | None
    # Whether it, or the repo that it is a worktree of, was named by its path, rather than found by a pattern.
    exact: bool
    # For a linked worktree: its main checkout, or its bare repo.
    main: Path | None = None

    @property
    def has_own_entry(self) -> bool:
        """Whether the config names this very folder."""
        return self.entry is not None and real_path(self.entry.path) == self.path

    @property
    def trusted_as(self) -> Path:
        """The repo whose trust it shares."""
        return self.path if self.main is None or self.has_own_entry else self.main


@dataclass(frozen=True, kw_only=True)
class Repo:
    """A watched repo with its settings and playbooks."""

    path: Path
    report_folder: Path
    settings: Settings
    foundation: Foundation
    trusted: bool
    playbooks: tuple[Playbook, ...]
    refused_playbooks: tuple[str, ...]
    has_own_hook: bool
    # For a linked worktree: its main checkout, or its bare repo.
    main: Path | None = None
    # resolverd's own files that hold secrets, which the sandbox hides wherever they are.
    config_files: tuple[Path, ...] = ()
    temporal: TemporalSettings | None = None
    # The config says `agent: false`, which also keeps it from the workers' agents.
    agent_is_off: bool = False

    @property
    def resolving(self) -> bool:
        return self.foundation.error_debugging.enabled

    @functools.cached_property
    def has_checkup(self) -> bool:
        """Whether its reports get one. A playbook of that name takes its place."""
        is_replaced = any(each.name == CHECKUP.name for each in self.playbooks)
        return self.trusted and not is_replaced and is_selected(CHECKUP, self.settings)

    @property
    def packaged_playbooks(self) -> list[str]:
        """The names of those that it has neither turned off nor replaced."""
        return [each.name for each in self.playbooks if each.is_packaged]

    @functools.cached_property
    def label(self) -> str:
        return label_of(self.path)

    @functools.cached_property
    def settings_hash(self) -> str:
        """A hash of the settings that bear on whether a report can be resolved."""
        return short_hash(repr(self.settings.model_dump(exclude_defaults=True, exclude={"retention_days"})))


class Setup:
    """The config, the playbooks and the repos asked for. A reload makes a new one."""

    def __init__(self, config: Config, arguments: Sequence[str] = (), *, lenient: bool = False) -> None:
        """With `lenient`, a broken env file is one of its `problems`, and no error."""
        self.config = config
        # What is wrong with the files, if this is not the set-up that they give now.
        self.problems: list[str] = []
        self.config_time = config.file.stat().st_mtime_ns if config.file.exists() else 0
        self.state = StateDir(self.config.state_dir)
        self.trusted, self.paused = RepoList(self.state, "trusted"), RepoList(self.state, "paused")
        self.variables = read_env_file(config.env_path, self.problems if lenient else None)
        self.arguments = [os.path.abspath(os.path.expanduser(argument)) for argument in arguments]
        self._defaults = Settings.model_construct(**{key: getattr(self.config, key) for key in Settings.model_fields})
        client_key = config.temporal.key_file if config.temporal else None
        self._config_files = (config.file, config.env_path, config.token_path, *filter(None, [client_key]))
        self._no_foundation = Foundation.defaults()
        self._matches: list[PatternMatches] = []
        self._worktrees: deque[Worktrees] = deque()

    @functools.cached_property
    def playbook_loader(self) -> PlaybookLoader:
        # Made on first use, since a reporter only asks which repos there are.
        return PlaybookLoader(self.config)

    def copy(self) -> "Setup":
        """Returns one for another thread, with the same config, variables and playbooks, whatever their files say."""
        other = copy.copy(self)
        other.playbook_loader = self.playbook_loader
        other.trusted, other.paused = RepoList(self.state, "trusted"), RepoList(self.state, "paused")
        other._matches, other._worktrees = [], deque()
        return other

    def is_paused(self, repo: Path) -> bool:
        return self.paused.covers(repo)

    def expand(self, arguments: Sequence[str]) -> dict[Path, Listing]:
        """Lists the checkouts that these paths and patterns name, whatever the config says of them."""
        return _checkouts(self._expand([(argument, None) for argument in arguments]))

    def require_repos(self) -> None:
        """Refuses arguments that name no repo, and falls back on the current repo if none is named at all."""
        for argument in self.arguments:
            if not is_pattern(argument) and not is_repo(argument) and not is_bare(argument):
                check_plain_folder(Path(argument))
        if not self.arguments and not self.config.repos:
            here = current_repo()
            if here is None:
                raise UsageError(f"no repos: name some, run this inside one, or list them in {self.config.file}")
            self.arguments = [str(here)]

    def has_same_matches(self) -> bool:
        """Whether there are the same repos and worktrees as at the last `listings`, at a fraction of its cost."""
        self._worktrees.rotate(_REPOS_PER_LOOK)
        due = itertools.islice(self._worktrees, _REPOS_PER_LOOK)
        return all(matches.is_current() for matches in self._matches) and all(each.is_current() for each in due)

    def listings(self) -> dict[Path, Listing]:
        """Lists the checkouts to watch: the repos asked for, else the configured ones, and their worktrees."""
        return _checkouts(self.all_listings())

    def all_listings(self) -> dict[Path, Listing]:
        """Like `listings`, with the bare repos too."""
        self._matches.clear()
        self._worktrees.clear()
        configured = self._expand([(str(entry.path), entry) for entry in self.config.repos])
        if not self.arguments:
            return configured
        return {
            path: replace(configured[path], exact=listing.exact or configured[path].exact)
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
        playbooks, refused = self.playbook_loader.for_repo(listing.path, settings) if trusted else ((), ())
        return Repo(
            path=listing.path,
            report_folder=listing.path / foundation.error_reporting.output_directory,
            settings=settings,
            foundation=foundation,
            trusted=trusted,
            playbooks=playbooks,
            refused_playbooks=refused,
            has_own_hook=os.path.isfile(listing.path / OWN_HOOK),
            main=listing.main,
            config_files=self._config_files,
            temporal=self.config.temporal,
            agent_is_off=settings.agent is None
            and any("agent" in each.model_fields_set for each in (self.config, listing.entry) if each),
        )

    def trusts(self, listing: Listing) -> bool:
        stated = listing.entry.trust if listing.entry else None
        is_granted = listing.path in self.trusted.repos or listing.trusted_as in self.trusted.repos
        return is_granted or (listing.exact if stated is None else stated)

    def _settings(self, entry: RepoEntry | None, foundation: Foundation) -> Settings:
        overrides: dict[str, object] = {}
        if foundation.error_reporting.retention_days is not None:
            overrides["retention_days"] = foundation.error_reporting.retention_days
        if entry:
            overrides |= {key: value for key, value in entry.given().items() if key in Settings.model_fields}
        return self._defaults.model_copy(update=overrides) if overrides else self._defaults

    def _expand(self, named: list[tuple[str, RepoEntry | None]]) -> dict[Path, Listing]:
        """Lists the repos that paths and patterns name, and then their worktrees.

        An exact entry beats that of a worktree's repo, which beats a pattern. An earlier entry beats a later one.
        """
        exact: dict[Path, Listing] = {}
        matched: dict[Path, Listing] = {}
        for text, entry in named:
            if is_pattern(text):
                self._matches.append(matches := PatternMatches(text))
                for path in map(real_path, matches.repos):
                    matched.setdefault(path, Listing(path, entry, exact=False, main=main_checkout(path)))
            else:
                path = real_path(text)
                exact.setdefault(path, Listing(path, entry, exact=True, main=main_checkout(path)))
        listings = matched | exact
        for repo in [listing for listing in listings.values() if listing.main is None]:
            self._worktrees.append(worktrees := Worktrees(repo.path))
            for path in worktrees.paths:
                listings[path] = replace(exact.get(path, repo), path=path, main=repo.path)
        return listings


def _checkouts(listings: dict[Path, Listing]) -> dict[Path, Listing]:
    return {path: listing for path, listing in listings.items() if not is_bare(path)}
