"""Finds files that were renamed only by case, such as Till.py to till.py. Where case is ignored, git sees no change."""

import contextlib
import functools
import os
import posixpath
from collections.abc import Collection
from pathlib import Path

from resolverd.fixes.workspace.git import Git, nul_ended
from resolverd.util.spelling import are_same_letters, folded


def follow_case_renames(git: Git, *, of_folders: bool) -> list[str]:
    """Renames them in the index too, and returns their new paths."""
    listed = (line.split("\t", 1) for line in git.paths("ls-files", "-z", "--stage"))
    entries = {path: about for about, path in listed if about.endswith(" 0")}
    renames = _renames(git.cwd, entries, of_folders)
    if renames:
        removals = [f"0 {entries[old].split()[1]}\t{old}" for old in renames]
        additions = [f"{entries[old]}\t{new}" for old, new in renames.items()]
        git("update-index", "-z", "--index-info", stdin=nul_ended([*removals, *additions]))
    return list(renames.values())


def _renames(root: Path, paths: Collection[str], of_folders: bool) -> dict[str, str]:
    # A repo made elsewhere may hold both Docs/ and docs/. That they share one folder here is nobody's doing.
    known = set(paths)
    for folder in set(map(posixpath.dirname, paths)):
        known.update(map(str, (Path(folder), *Path(folder).parents)))

    @functools.cache
    def names_in(folder: str) -> set[str]:
        with contextlib.suppress(OSError):
            return set(os.listdir(root / folder))
        return set()

    @functools.cache
    def by_folded_name(folder: str) -> dict[str, str]:
        return {folded(name): name for name in names_in(folder)}

    @functools.cache
    def folder_now(folder: str) -> str:
        return now(folder) if folder and of_folders else folder

    def now(path: str) -> str:
        was_in, _, name = path.rpartition("/")
        if name not in names_in(folder := folder_now(was_in)):
            found = by_folded_name(folder).get(folded(name), name)
            if not are_same_letters(found, name) and posixpath.join(was_in, found) not in known:
                name = found
        return f"{folder}/{name}" if folder else name

    return {path: new for path in paths if (new := now(path)) != path}
