"""Which configs watch a repo. Each leaves a record beside the repo's claims, since it may not be running just now."""

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from resolverd.config.file import load_config
from resolverd.config.repo_lists import RepoList
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError, explain
from resolverd.reports.folder.directories import LOCKS, WORK, locks_path
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.report import short_hash
from resolverd.util.files import stamp_of, write_all
from resolverd.util.stored import dump_record, parse_record
from resolverd.util.times import DAY

_PREFIX = "config-"
# A config that has not run for this long is taken to be out of use.
_LAPSE_DAYS = 90


@dataclass(frozen=True, kw_only=True)
class ConfigRecord:
    """What one config said about one repo when it was loaded."""

    file: str
    # In nanoseconds; 0 if there was no such file, and the defaults applied.
    file_time: int
    state_dir: str
    # False if the repo was named on the command line.
    is_listed: bool
    # From the repo's entry, which beats its foundation config, and from the top level, which does not.
    entry_days: float | None
    default_days: float

    def __str__(self) -> str:
        return f"{self.file} (state_dir {self.state_dir})"

    def is_paused(self, repo: Path) -> bool:
        return RepoList(StateDir(Path(self.state_dir)), "paused").covers(repo)


@dataclass(frozen=True, slots=True)
class OtherConfig:
    # Where its record is.
    path: str
    # As it was loaded, and as its file now reads if that differs.
    records: tuple[ConfigRecord, ...] = ()
    # Why its record or its file cannot be read.
    problem: str | None = None

    def __str__(self) -> str:
        return str(self.records[0]) if self.records else self.path


def record_of(setup: Setup, listing: Listing) -> ConfigRecord:
    entry = listing.entry
    return ConfigRecord(
        file=str(setup.config.file),
        file_time=setup.config_time,
        state_dir=str(setup.state.path),
        is_listed=entry is not None,
        entry_days=entry.given().get("retention_days") if entry else None,
        default_days=setup.config.retention_days,
    )


def announce(setup: Setup, listing: Listing, repo: Repo) -> None:
    """Records that this config watches the repo. That costs two stats while the record is up to date."""
    if not repo.trusted:
        return
    name = _record_name(setup.config.file, setup.state.path)
    stamp = stamp_of(f"{locks_path(repo.path) or repo.report_folder / WORK}/{name}")
    if stamp and stamp[1] and stamp[2] > max(setup.config_time, (time.time() - DAY) * 1e9):
        return
    # A repo that cannot be written to cannot be pruned either.
    with contextlib.suppress(ResolverdError, OSError), _open_locks(repo) as folder:
        if folder:
            # Written in place: whoever reads half of it prunes nothing.
            descriptor = folder.open(f"{LOCKS}/{name}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            try:
                write_all(descriptor, dump_record(asdict(record_of(setup, listing))))
            finally:
                os.close(descriptor)


def other_configs(setup: Setup, repo: Repo) -> Iterator[OtherConfig]:
    """Yields the other configs that still watch the repo."""
    own = _record_name(setup.config.file, setup.state.path)
    with _open_locks(repo) as folder:
        for name in sorted(folder.names(LOCKS)) if folder else ():
            if folder and name.startswith(_PREFIX) and name != own and (other := _read(folder, name, repo.path)):
                yield other


def reread(record: ConfigRecord, repo: Path) -> ConfigRecord | None:
    """Returns what the config's file says now, or None if it is gone or no longer watches the repo."""
    try:
        if os.stat(record.file).st_mtime_ns == record.file_time:
            return record
    except (FileNotFoundError, NotADirectoryError):
        return None if record.file_time else record
    setup = Setup(load_config(record.file), [] if record.is_listed else [str(repo)])
    listing = setup.listings().get(repo)
    return record_of(setup, listing) if listing else None


def _read(folder: Folder, name: str, repo: Path) -> OtherConfig | None:
    # Imported here, since an idle `once` has no use for it.
    from resolverd.state.daemons import live_daemons

    other = OtherConfig(folder.where(f"{LOCKS}/{name}"))
    try:
        file = folder.read(f"{LOCKS}/{name}", 1 << 20)
        if file is None or time.time() - file.status.st_mtime > _LAPSE_DAYS * DAY:
            return None
        record = parse_record(file.data, ConfigRecord, other.path)
        other = replace(other, records=(record,))
        current = reread(record, repo)
        # With a new state_dir, the file has become another config, which leaves a record of its own.
        records = [current] if current and current.state_dir == record.state_dir else []
        daemons = live_daemons(StateDir(Path(record.state_dir)))
        if any((each.config, each.config_time) == (record.file, record.file_time) for each in daemons):
            records.append(record)
        return replace(other, records=tuple(records)) if records else None
    except (ResolverdError, OSError) as error:
        return replace(other, problem=explain(error, other.path))


@functools.cache
def _record_name(file: Path, state_dir: Path) -> str:
    return _PREFIX + short_hash(os.path.realpath(file), os.path.realpath(state_dir))


def _open_locks(repo: Repo) -> contextlib.AbstractContextManager[Folder | None]:
    """Opens a folder through which LOCKS is reached. A git repo needs no report folder for that."""
    if locks_path(repo.path):
        return Folder(repo.path, repo.path, str(repo.path))
    return open_folder(repo.report_folder, repo.path) or contextlib.nullcontext()
