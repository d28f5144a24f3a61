"""Makes a landing whole or absent, whatever kills us. The journal is in .git, where every resolverd will find it."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolverd import log
from resolverd.errors import RefusedError
from resolverd.fixes.landing.edits import (
    Edit,
    edits_from_json,
    edits_to_json,
    file_equals,
    make_edits,
    remove_staged,
    rescue_saves,
    sync_folder,
)
from resolverd.util.files import remove_unfinished, write_atomically
from resolverd.util.gitdir import git_dir

FORMAT = 1
_NAME = "resolverd/landing.json"


def is_unfinished(root: Path) -> bool:
    own = git_dir(root)
    return own is not None and os.access(f"{own}/{_NAME}", os.F_OK)


@contextlib.contextmanager
def applying(root: Path, edits: Sequence[Edit]) -> Iterator[None]:
    """Make the edits. They are taken back unless the block ends normally. The caller holds the checkout's lock."""
    file = _file(root)
    assert file
    file.parent.mkdir(mode=0o700, exist_ok=True)
    remove_unfinished(file.parent)
    write_atomically(file, json.dumps({"format": FORMAT, "edits": edits_to_json(edits)}).encode())
    try:
        sync_folder(file.parent)
        make_edits(root, edits)
        yield
    except BaseException:
        roll_back(root)
        raise
    file.unlink(missing_ok=True)
    sync_folder(file.parent)


def roll_back(root: Path) -> None:
    """Reverse the journalled edits, if there are any. A file that somebody has edited since is theirs, and stays."""
    file = _file(root)
    if file is None or not file.exists():
        return
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] > FORMAT:
            raise RefusedError(f"{file}: a newer resolverd was landing a fix here; upgrade this one")
        edits = edits_from_json(stored["edits"])
    except (ValueError, KeyError, TypeError):
        raise RefusedError(
            f"{file}: damaged, so a fix may be half landed; look at `git diff`, then remove it"
        ) from None
    rescue_saves(root, edits)
    remove_staged(root, edits)
    make_edits(root, [edit.reversed() for edit in edits if file_equals(root, edit.path, edit.after)])
    if edited := [edit.path for edit in edits if not file_equals(root, edit.path, edit.before)]:
        log.warning("not-taken-back", repo=root, files=", ".join(edited), cause="somebody else has edited them")
    file.unlink()


def _file(root: Path) -> Path | None:
    own = git_dir(root)
    return own / _NAME if own else None
