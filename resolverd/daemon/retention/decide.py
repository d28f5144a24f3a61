"""Finds every reason to keep a repo's reports for longer than its settings say at this moment."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.foundation import parse_foundation
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.config.yamlfile import parse_yaml, read_yaml_bytes, scalar_values
from resolverd.daemon.retention.branches import other_versions
from resolverd.daemon.retention.configs import ConfigRecord, other_configs, record_of, reread
from resolverd.daemon.retention.spelling import ignored_retention
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.workspace.git import Git
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.util.gitdir import git_dir, operation_under_way
from resolverd.util.process.run import Stop

_OVERRULE = "set retention_days in the repo's entry in the config"


@dataclass(frozen=True, slots=True)
class Hold:
    """A reason to keep reports for `days`, which is infinite where it is not known how long."""

    days: float
    # The cause, and after a semicolon the remedy.
    why: str

    def __str__(self) -> str:
        kept = "nothing is pruned" if self.days == math.inf else f"reports are kept for {self.days:g} days"
        return f"{kept}, since {self.why}"


@dataclass(frozen=True, slots=True)
class _Version:
    """What one version of the foundation config says about pruning."""

    # Such as "foundation-config.yaml on the branch main".
    name: str
    days: float | None = None
    is_enabled: bool = True
    problem: str | None = None

    def days_under(self, config: ConfigRecord) -> float:
        if not self.is_enabled or (self.problem and config.entry_days is None):
            return math.inf
        return (
            next(days for days in (config.entry_days, self.days, config.default_days) if days is not None) or math.inf
        )


def find_holds(setup: Setup, listing: Listing, repo: Repo, stop: Stop | None) -> list[Hold]:
    """Returns the holds that outlast the repo's `retention_days`. With no `stop`, git is not asked about branches."""
    days, own = repo.settings.retention_days, record_of(setup, listing)
    if not (days and repo.trusted and repo.resolving):
        return []
    try:
        # The checkout is read again, and last, in case the branch was switched since the repo was loaded.
        elsewhere = list(_versions_in_git(repo.path, stop)) if stop else []
        versions = [*_versions_in_checkout(repo.path), *elsewhere]
        holds = [
            *(_hold_by_version(version, own) for version in versions),
            *_holds_by_own_file(own, repo, versions),
            *_holds_by_other_configs(setup, repo, versions),
        ]
    except (ResolverdError, OSError) as error:
        holds = [Hold(math.inf, explain(error, repo.path))]
    return [hold for hold in holds if hold.days > days]


def _hold_by_version(version: _Version, own: ConfigRecord) -> Hold:
    return Hold(
        version.days_under(own),
        version.problem or f"that is the setting with {version.name}; change it, or {_OVERRULE}",
    )


def _holds_by_own_file(own: ConfigRecord, repo: Repo, versions: Sequence[_Version]) -> Iterator[Hold]:
    """A daemon goes on with the config that it loaded, even after a reload was refused."""
    if (current := reread(own, repo.path)) and current != own:
        yield Hold(_longest([current], versions), f"{own.file} has changed, and the daemon has not loaded it")


def _holds_by_other_configs(setup: Setup, repo: Repo, versions: Sequence[_Version]) -> Iterator[Hold]:
    for other in other_configs(setup, repo):
        remedy = f"if it is out of use, remove {other.path}"
        if other.problem:
            yield Hold(math.inf, f"another config that watches the repo cannot be read ({other.problem}); {remedy}")
        elif other.records[0].is_paused(repo.path):
            yield Hold(math.inf, f"the repo is paused under the config {other}; {remedy}")
        else:
            yield Hold(_longest(other.records, versions), f"the config {other} keeps them; {remedy}")


def _longest(configs: Sequence[ConfigRecord], versions: Sequence[_Version]) -> float:
    return max(version.days_under(config) for version in versions for config in configs)


def _versions_in_checkout(repo: Path) -> Iterator[_Version]:
    file = repo / FOUNDATION_FILE
    if os.path.lexists(file):
        yield _parse(read_yaml_bytes(file), repo, FOUNDATION_FILE)
        return
    yield _Version(f"no {FOUNDATION_FILE}")
    for name in os.listdir(repo):
        if re.fullmatch(r"(?i)\.?foundation[-_.]?config\.ya?ml", name):
            misnamed = _parse(read_yaml_bytes(repo / name), repo, name)
            if misnamed.days is not None:
                yield _Version(name, problem=f"{name} sets retention_days and is not read; rename it {FOUNDATION_FILE}")


def _versions_in_git(repo: Path, stop: Stop) -> Iterator[_Version]:
    # A watched folder may lie anywhere in a checkout.
    for checkout in (repo, *repo.parents):
        if own := git_dir(checkout):
            if operation := operation_under_way(own):
                yield _Version(operation, problem=f"a {operation} is under way in {checkout}; finish it, or abort it")
            path = str((repo / FOUNDATION_FILE).relative_to(checkout))
            for place, data in other_versions(Git.at(checkout, own, stop), path).items():
                yield _parse(data, repo, f"{'' if data else 'no '}{FOUNDATION_FILE} {place}")
            return


def _parse(data: bytes, repo: Path, name: str) -> _Version:
    file = repo / name
    try:
        foundation = parse_foundation(parse_yaml(data, file, strict=False), repo)
    except ResolverdError:
        return _Version(name, problem=f"{name} cannot be read; correct it, or {_OVERRULE}")
    days = foundation.error_reporting.retention_days
    wrong = ignored_retention(list(scalar_values(data)), is_read=days is not None)
    problem = wrong and f"{wrong}, in {name}; correct it, or {_OVERRULE}"
    return _Version(name, days, foundation.error_debugging.enabled, problem)
