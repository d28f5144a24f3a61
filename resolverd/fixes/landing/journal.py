"""Records a landing's edits in .git, where any resolverd finds them, so that a killed landing can be rolled back."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolverd import log
from resolverd.errors import DamagedError, RefusedError
from resolverd.fixes.landing import edits as editing
from resolverd.fixes.landing.edits import Edit, file_equals
from resolverd.util.gitdir import git_dir

_NAME = "resolverd/landing.json"


def is_unfinished(root: Path) -> bool:
    folder = git_dir(root)
    return folder is not None and os.access(f"{folder}/{_NAME}", os.F_OK)


@contextlib.contextmanager
def applying(root: Path, edits: Sequence[Edit]) -> Iterator[str | None]:
    """Makes the edits, and rolls them back unless the block ends normally. Yields the commit that HEAD was at.

    The caller holds the checkout's lock.
    """
    from resolverd.fixes.landing.in_git import git_in

    head, file = git_in(root).resolve("HEAD"), _file(root)
    assert file
    file.parent.mkdir(mode=0o700, exist_ok=True)
    editing.write_edits(file, "edits", edits, head)
    try:
        editing.sync_folder(file.parent)
        editing.make_edits(root, edits)
        yield head
    except BaseException:
        roll_back(root)
        raise
    file.unlink(missing_ok=True)
    editing.sync_folder(file.parent)


def roll_back(root: Path) -> bool:
    """Reverses the journal's edits, if there is a journal. A file that somebody has edited since stays as it is.

    Returns False, and reverses nothing, if the user has committed or staged any of them: then they are the user's.
    """
    file = _file(root)
    if file is None or not file.exists():
        return True
    try:
        edits, head = editing.read_edits(file, "edits"), editing.read_head(file)
    except RefusedError:
        raise RefusedError(f"{file}: a newer resolverd was landing a fix here; upgrade this one") from None
    except DamagedError:
        raise RefusedError(
            f"{file}: damaged, so a fix may be half landed; look at `git diff`, then remove it"
        ) from None
    editing.rescue_saves(root, edits)
    editing.remove_staged(root, edits)
    if kept := _kept_by_user(root, edits, head, file.stat().st_mtime):
        log.warning("not-taken-back", repo=root, files=", ".join(kept), cause="somebody has committed or staged them")
        file.unlink()
        return False
    editing.make_edits(root, [edit.reversed() for edit in edits if file_equals(root, edit.path, edit.after)])
    if edited := [edit.path for edit in edits if not file_equals(root, edit.path, edit.before)]:
        log.warning("not-taken-back", repo=root, files=", ".join(edited), cause="somebody else has edited them")
    file.unlink()
    return True


def _kept_by_user(root: Path, edits: Sequence[Edit], head: str | None, written_at: float) -> list[str]:
    # Imported here, since every run asks whether there is a journal, and few have one.
    from resolverd.fixes.landing.in_git import InGit, head_at

    git = InGit(root, edits, head or head_at(root, written_at))
    return git.committed() or git.staged()


def _file(root: Path) -> Path | None:
    return folder / _NAME if (folder := git_dir(root)) else None
