"""Fits a change to the live files as they are now, merging with whatever was edited since the snapshot."""

import stat
from pathlib import Path

from resolverd.changes.change import Change
from resolverd.changes.edits import Content, Edit, EditedError, read_content
from resolverd.workspace.trees import ConflictError, Entry, Trees

_FILE, _EXECUTABLE = 0o100644, 0o100755


def fit(change: Change) -> list[Edit]:
    """Raises EditedError on a conflict. Files that already hold the change need no edit."""
    trees, edits = change.trees, []
    for path, difference in change.differences.items():
        live = read_content(trees.git.cwd, path)
        stored = _as_stored(trees, path, live)
        try:
            merged = trees.merge(difference, stored)
        except ConflictError:
            raise EditedError(path) from None
        if merged != stored:
            after = _as_checked_out(trees, path, merged, live, stored) if merged else None
            floor = "." if live else next(str(each) for each in Path(path).parents if (trees.git.cwd / each).is_dir())
            edits.append(Edit(path, live, after, floor))
    return edits


def _as_stored(trees: Trees, path: str, live: Content | None) -> Entry | None:
    """Through the repo's line endings and filters, as the snapshot went."""
    if live is None:
        return None
    if stat.S_ISLNK(live.mode):
        return Entry(stat.S_IFLNK, trees.write(live.data))
    oid = trees.git.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=live.data)
    return Entry(_EXECUTABLE if live.mode & stat.S_IXUSR else _FILE, oid)


def _as_checked_out(trees: Trees, path: str, entry: Entry, live: Content | None, stored: Entry | None) -> Content:
    """In the user's form: the file keeps its permissions and its line endings."""
    if not entry.is_file:
        return Content(stat.S_IFLNK, trees.read(entry))
    if not (live and stored and stored.is_file):
        return Content(entry.mode, trees.git("cat-file", "--filters", f"--path={path}", entry.oid))
    data, was = trees.read(entry), trees.read(stored)
    if was != live.data and was.replace(b"\n", b"\r\n") == live.data:
        data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    elif was != live.data:
        data = trees.git("cat-file", "--filters", f"--path={path}", entry.oid)
    if entry.mode == stored.mode:
        return Content(live.mode, data)
    return Content(live.mode | (live.mode & 0o444) >> 2 if entry.mode == _EXECUTABLE else live.mode & ~0o111, data)
