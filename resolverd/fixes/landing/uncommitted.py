"""Decides whether a change costs uncommitted work, or is only a small fix within it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from resolverd.fixes.change import FileChange, is_test_file

# How many uncommitted lines of a file a fix may replace with others, edit, or drop when that is all that it does.
_MOST_REPLACED, _MOST_EDITED, _MOST_DROPPED = 5, 15, 2
_WORD = re.compile(r"\w+")
# Linters add, sort and remove these, and they follow from the code that needs them.
_IMPORT = re.compile(r"\s*(?:import\s|from\s+\S+\s+import\s|use\s+[\w:]+.*;|#include\s)")
_DEFINITION = re.compile(r"\s*(?:(?:export|pub|async|default)\s+)*(?:def|class|function|func|fn)\s")


def how_lost(committed: str | None, file: FileChange, whole: Sequence[FileChange]) -> str | None:
    """Returns "delete", "empty", "revert" or "overwrite" if the change does that to the file's uncommitted work.

    `committed` is the file's text at HEAD, and `whole` is every file of the change, since lines may move among them.
    """
    if file.old == committed or file.old == file.new:
        return None
    if file.new is None:
        return "delete"
    if file.old and "\0" in file.old:
        return "overwrite"
    if (file.old or "").strip() and not file.new.strip():
        return "empty"
    base, old, new = (_counted((text or "").splitlines()) for text in (committed, file.old, file.new))
    written, removed = old - base, base - old
    taken, restored = written & (old - new), removed & (new - old)
    if restored.total() > _MOST_REPLACED:
        return "revert"
    if (written or removed) and taken == written and restored == removed and (removed or not new - old):
        return "revert"
    edited, lost = _not_carried_over(taken, whole)
    is_most = len(lost) > 1 and 2 * len(lost) >= written.total()
    is_all = 0 < len(lost) == written.total()
    if len(edited) > _MOST_EDITED or len(lost) > _MOST_REPLACED or is_most or is_all:
        return "overwrite"
    return "overwrite" if any(map(_DEFINITION.match, lost)) or _drops(lost, file, whole) else None


def keeps_every_line(committed: bytes, work: bytes, now: bytes) -> bool:
    """Whether `now` has each line that `work` added to `committed`, and none that it removed."""
    base, old, new = (Counter(data.splitlines()) for data in (committed, work, now))
    return b"\0" not in work and not (old - base) & (old - new) and not (base - old) & (new - old)


def _counted(lines: Iterable[str]) -> Counter[str]:
    """Counts the lines that say something, whatever their spacing."""
    return Counter(" ".join(line.split()) for line in lines if _WORD.search(line) and not _IMPORT.match(line))


def _not_carried_over(taken: Counter[str], whole: Sequence[FileChange]) -> tuple[list[str], list[str]]:
    """Returns the lines of which some words, and those of which most, are missing from what the change adds.

    Going by words lets a line be moved, or wrapped by a formatter.
    """
    added = Counter(word for file in whole for line in file.added for word in _WORD.findall(line))
    edited, lost = [], []
    for line in taken.elements():
        words = Counter(_WORD.findall(line))
        missing = (words - added).total()
        added.subtract(words & added)
        if missing:
            edited.append(line)
        if 2 * missing > words.total():
            lost.append(line)
    return edited, lost


def _drops(lost: Sequence[str], file: FileChange, whole: Sequence[FileChange]) -> bool:
    """Whether it removes such lines with nothing in their place, unless removing a stray line is the fix itself."""
    dropped = Counter(lost) & _counted(line for gone, added in file.hunks if not _counted(added) for line in gone)
    code = [each for each in whole if each is file or not is_test_file(each.path)]
    places = sum(bool(_counted([*gone, *added])) for each in code for gone, added in each.hunks)
    return dropped.total() > (_MOST_DROPPED if places == 1 else 0)
