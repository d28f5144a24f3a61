"""Fits a change to the live files as they are now, merging with whatever was edited since the snapshot."""

import stat
from pathlib import Path

from resolverd.fixes.change import Change
from resolverd.fixes.landing.edits import Content, Edit, EditedError, read_content
from resolverd.fixes.workspace.trees import ConflictError, Difference, Entry, Trees

_FILE, _EXECUTABLE = 0o100644, 0o100755


def edits_for(change: Change) -> list[Edit]:
    """Raises EditedError on a conflict. Files that already hold the change need no edit."""
    trees, edits = change.trees, []
    for path, difference in change.differences.items():
        live = read_content(trees.git.cwd, path)
        stored = _as_stored(trees, path, live)
        try:
            if (merged := trees.merge(difference, stored)) == stored:
                continue
            after = _as_checked_out(trees, path, merged, live, stored) if merged else None
            if live and stored and stored.is_file:
                after = _with_what_git_does_not_see(trees, path, live, stored, after)
        except ConflictError:
            raise EditedError(path) from None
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
        return Content(entry.mode, _smudged(trees, path, entry))
    data, was = trees.read(entry), trees.read(stored)
    if was != live.data and was.replace(b"\n", b"\r\n") == live.data:
        data = _with_lf(data).replace(b"\n", b"\r\n")
    elif was != live.data:
        data = _smudged(trees, path, entry)
    if entry.mode == stored.mode:
        return Content(live.mode, data)
    return Content(live.mode | (live.mode & 0o444) >> 2 if entry.mode == _EXECUTABLE else live.mode & ~0o111, data)


def _with_what_git_does_not_see(
    trees: Trees, path: str, live: Content, stored: Entry, after: Content | None
) -> Content | None:
    """A clean filter may drop part of a file, such as a notebook's outputs, of which this is the only copy."""
    if _with_lf(trees.read(stored)) == _with_lf(live.data):
        return after
    restored = _smudged(trees, path, stored)
    if _with_lf(restored) == _with_lf(live.data):
        return after
    if after is None or not stat.S_ISREG(after.mode):
        raise ConflictError
    old, new, theirs = (Entry(_FILE, trees.write(data)) for data in (restored, after.data, live.data))
    merged = trees.merge(Difference(old, new), theirs)
    assert merged
    return Content(after.mode, trees.read(merged))


def _smudged(trees: Trees, path: str, entry: Entry) -> bytes:
    return trees.git("cat-file", "--filters", f"--path={path}", entry.oid)


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
