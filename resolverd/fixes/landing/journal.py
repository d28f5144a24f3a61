"""Records a landing's edits in .git, where any resolverd finds them, so that a killed landing can be rolled back."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolverd import log
from resolverd.errors import DamagedError, RefusedError
from resolverd.fixes.landing import edits as editing
from resolverd.fixes.landing.edits import Edit, file_equals
from resolverd.util.files import remove_unfinished
from resolverd.util.gitdir import git_dir

_NAME = "resolverd/landing.json"


def is_unfinished(root: Path) -> bool:
    folder = git_dir(root)
    return folder is not None and os.access(f"{folder}/{_NAME}", os.F_OK)


@contextlib.contextmanager
def applying(root: Path, edits: Sequence[Edit]) -> Iterator[None]:
    """Makes the edits, and rolls them back unless the block ends normally. The caller holds the checkout's lock."""
    file = _file(root)
    assert file
    file.parent.mkdir(mode=0o700, exist_ok=True)
    remove_unfinished(file.parent)
    editing.write_edits(file, "edits", edits)
    try:
        editing.sync_folder(file.parent)
        editing.make_edits(root, edits)
        yield
    except BaseException:
        roll_back(root)
        raise
    file.unlink(missing_ok=True)
    editing.sync_folder(file.parent)


def roll_back(root: Path) -> None:
    """Reverses the journal's edits, if there is a journal. A file that somebody has edited since stays as it is."""
    file = _file(root)
    if file is None or not file.exists():
        return
    try:
        edits = editing.read_edits(file, "edits")
    except RefusedError:
        raise RefusedError(f"{file}: a newer resolverd was landing a fix here; upgrade this one") from None
    except DamagedError:
        raise RefusedError(
            f"{file}: damaged, so a fix may be half landed; look at `git diff`, then remove it"
        ) from None
    editing.rescue_saves(root, edits)
    editing.remove_staged(root, edits)
    editing.make_edits(root, [edit.reversed() for edit in edits if file_equals(root, edit.path, edit.after)])
    if edited := [edit.path for edit in edits if not file_equals(root, edit.path, edit.before)]:
        log.warning("not-taken-back", repo=root, files=", ".join(edited), cause="somebody else has edited them")
    file.unlink()


def _file(root: Path) -> Path | None:
    return folder / _NAME if (folder := git_dir(root)) else None
