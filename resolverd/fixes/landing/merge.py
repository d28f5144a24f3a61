"""Turns a change into edits to the checkout, merging it with whatever was edited since the snapshot."""

import contextlib
import stat
from pathlib import Path

from resolverd.fixes.change import Change
from resolverd.fixes.landing.edits import Content, Edit, EditedError, read_content
from resolverd.fixes.workspace.trees import ConflictError, Difference, Entry, Trees
from resolverd.util.spelling import folded

_FILE, _EXECUTABLE = 0o100644, 0o100755


def edits_for(change: Change) -> list[Edit]:
    """Returns an edit for each file that does not yet hold the change. Raises EditedError on a conflict."""
    trees, edits = change.trees, []
    if folder := respelt_folder(change):
        raise EditedError(folder)
    for path, difference in change.differences.items():
        current = read_content(trees.git.cwd, path)
        stored = _as_stored(trees, path, current)
        try:
            if (merged := trees.merge(difference, stored)) == stored:
                continue
            after = _as_checked_out(trees, path, merged, current, stored) if merged else None
            if current and stored and stored.is_file:
                after = _with_filtered_parts(trees, path, current, stored, after)
        except ConflictError:
            raise EditedError(path) from None
        floor = "." if current else next(str(each) for each in Path(path).parents if (trees.git.cwd / each).is_dir())
        edits.append(Edit(path, current, after, floor))
    return edits


def renamed_by_case(change: Change) -> dict[str, str]:
    """Returns the old path of each such file, by its new one."""
    removed = {folded(path): path for path, each in change.differences.items() if each.new is None}
    added = (path for path, each in change.differences.items() if each.old is None)
    return {path: removed[folded(path)] for path in added if folded(path) in removed}


def respelt_folder(change: Change) -> str | None:
    """Returns a folder that the change renames by case, on a disk where moving its files would only remove them."""
    root = change.trees.git.cwd
    for new, old in renamed_by_case(change).items():
        with contextlib.suppress(OSError):
            if (folder := Path(old).parent) != Path(new).parent and (root / folder).samefile((root / new).parent):
                return str(folder)
    return None


def _as_stored(trees: Trees, path: str, current: Content | None) -> Entry | None:
    """Returns the file as git would store it, after the same line-ending rules and filters as the snapshot."""
    if current is None:
        return None
    if stat.S_ISLNK(current.mode):
        return Entry(stat.S_IFLNK, trees.write(current.data))
    oid = trees.git.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=current.data)
    return Entry(_EXECUTABLE if current.mode & stat.S_IXUSR else _FILE, oid)


def _as_checked_out(trees: Trees, path: str, entry: Entry, current: Content | None, stored: Entry | None) -> Content:
    """Returns the entry as it should be on disk, with the permissions and line endings that the file has now."""
    if not entry.is_file:
        return Content(stat.S_IFLNK, trees.read(entry))
    if not (current and stored and stored.is_file):
        return Content(entry.mode, _smudged(trees, path, entry))
    data, was = trees.read(entry), trees.read(stored)
    if was != current.data and was.replace(b"\n", b"\r\n") == current.data:
        data = _with_lf(data).replace(b"\n", b"\r\n")
    elif was != current.data:
        data = _smudged(trees, path, entry)
    if entry.mode == stored.mode:
        return Content(current.mode, data)
    return Content(
        current.mode | (current.mode & 0o444) >> 2 if entry.mode == _EXECUTABLE else current.mode & ~0o111, data
    )


def _with_filtered_parts(
    trees: Trees, path: str, current: Content, stored: Entry, after: Content | None
) -> Content | None:
    """Merges back what a clean filter hides from git, such as a notebook's outputs, of which there is no other copy."""
    if _with_lf(trees.read(stored)) == _with_lf(current.data):
        return after
    restored = _smudged(trees, path, stored)
    if _with_lf(restored) == _with_lf(current.data):
        return after
    if after is None or not stat.S_ISREG(after.mode):
        raise ConflictError
    old, new, on_disk = (Entry(_FILE, trees.write(data)) for data in (restored, after.data, current.data))
    merged = trees.merge(Difference(old, new), on_disk)
    assert merged
    return Content(after.mode, trees.read(merged))


def _smudged(trees: Trees, path: str, entry: Entry) -> bytes:
    return trees.git("cat-file", "--filters", f"--path={path}", entry.oid)


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
