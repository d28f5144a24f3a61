"""The paths that a repo has had, kept in its .git. Keys are made from the first, so a move changes none."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from resolverd.util.files import Stamp, is_recent, stamp_of
from resolverd.util.gitdir import git_dir
from resolverd.util.spelling import as_on_disk
from resolverd.util.stored import FORMAT, write_record

_NAME = "resolverd/paths.json"


class _Record(NamedTuple):
    # Random. It tells a copy of the repo from another repo that has taken its old place.
    id: str
    paths: list[str]


def first_path(repo: Path) -> Path:
    record = _own_record(repo)
    return Path(record.paths[0]) if record and record.paths[0] != str(repo) else repo


def former_paths(repo: Path) -> list[Path] | None:
    """Returns the other paths that the repo has had, or None if it has no record of its own."""
    record = _own_record(repo)
    return [Path(path) for path in record.paths if path != str(repo)] if record else None


def record_path(repo: Path, former: Sequence[Path]) -> None:
    """Adds the present path to the record. A repo that has none gets one, which starts with `former`."""
    record = _own_record(repo) or _Record(os.urandom(8).hex(), list(map(str, former)))
    if str(repo) not in record.paths and (own := git_dir(repo)):
        (own / _NAME).parent.mkdir(mode=0o700, exist_ok=True)
        write_record(own / _NAME, {"id": record.id, "paths": [*record.paths, str(repo)]})


def _own_record(repo: Path) -> _Record | None:
    """Returns None also for a record that was copied with its repo, while the original is still in its place."""
    record = _read(repo)
    if record and str(repo) not in record.paths:
        others = (_read(Path(path)) for path in record.paths if as_on_disk(path) != repo)
        return None if any(other and other.id == record.id for other in others) else record
    return record


def _read(repo: Path) -> _Record | None:
    own = git_dir(repo)
    file_stamp = stamp_of(file := f"{own}/{_NAME}") if own else None
    if file_stamp is None:
        return None
    return _parse(file) if is_recent(file_stamp) else _parse_once(file, file_stamp)


@functools.lru_cache(maxsize=32)
def _parse_once(file: str, _stamp: Stamp) -> _Record | None:
    return _parse(file)


def _parse(file: str) -> _Record | None:
    # Not `read_record`: every key needs this, so it must be quick, and a damaged record must not stop a reporter.
    try:
        with open(file, "rb", buffering=0) as stream:
            stored = json.loads(stream.read())
    except (OSError, ValueError, RecursionError):
        return None
    match stored:
        case {"format": version, "id": str(repo_id), "paths": [_, *_] as paths} if version == FORMAT:
            return _Record(repo_id, list(map(str, paths)))
    return None
