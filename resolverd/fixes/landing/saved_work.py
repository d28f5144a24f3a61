"""Holds a copy of uncommitted files in .git while a command that rewrites them runs, in case resolverd is killed."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from resolverd import log
from resolverd.fixes.landing.edits import Edit, file_equals, make_edits, read_edits, write_edits
from resolverd.util.gitdir import git_dir

_NAME = "resolverd/saved-work.json"


@contextlib.contextmanager
def saving(root: Path, edits: Sequence[Edit]) -> Iterator[None]:
    """Stores the edits until the block ends. Each leads from what a command may make of a file, back to its work."""
    folder = git_dir(root)
    assert folder
    restore_saved_work(root)
    if edits:
        (folder / _NAME).parent.mkdir(mode=0o700, exist_ok=True)
        write_edits(folder / _NAME, "edits", edits)
    try:
        yield
    except BaseException:
        restore_saved_work(root)
        raise
    (folder / _NAME).unlink(missing_ok=True)


def restore_saved_work(root: Path) -> None:
    """Puts saved work back over a command's known output. Beside any other content, which may be newer work."""
    folder = git_dir(root)
    if folder is None or not (stored := read_edits(folder / _NAME, "edits")):
        return
    for path, group in itertools.groupby(stored, lambda edit: edit.path):
        edits = list(group)
        work = edits[0].after
        if file_equals(root, path, work):
            continue
        if known := [edit for edit in edits if file_equals(root, path, edit.before)]:
            make_edits(root, known[:1])
            continue
        names = (f"{path}.before-resolverd{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
        copy = next(name for name in names if not os.path.lexists(root / name))
        make_edits(root, [Edit(copy, None, work)])
        log.warning("work-saved", repo=root, file=copy, cause=f"a command that rewrites {path} was cut short")
    (folder / _NAME).unlink()
