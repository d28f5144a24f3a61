"""Tells whether a fix is in the checkout by counting its lines, which holds up under merges and edits nearby."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from resolverd.reports.report import short_hash
from resolverd.util.gitdir import git_dir
from resolverd.util.spelling import has_other_case
from resolverd.util.text import decode, text_of

# None for a deleted file, else each changed line's hash, with how often it occurs before and after.
ExpectedLines = dict[str, tuple[int, int]] | None


def expected_lines(before: str | None, after: str | None) -> ExpectedLines:
    if after is None:
        return None
    old, new = _line_counts(before or ""), _line_counts(after)
    return {line: (old[line], new[line]) for line in old | new if old[line] != new[line]}


def has_lines(root: Path, expected: Mapping[str, ExpectedLines]) -> bool:
    for path, lines in expected.items():
        if (lines is None) == ((root / path).is_file() and not has_other_case(root / path)):
            return False
        counts = _line_counts(decode((root / path).read_bytes())) if lines else Counter()
        if any(counts[line] < new if new > old else counts[line] > new for line, (old, new) in (lines or {}).items()):
            return False
    # A change that only moves lines or sets a mode cannot be seen this way.
    return any(lines != {} for lines in expected.values())


def may_have_lines(root: Path, expected: Mapping[str, ExpectedLines]) -> bool:
    """Whether the fix could be there with an edit. It is not while every line that it removes still is."""
    gone = []
    for path, lines in expected.items():
        counts = _line_counts(text_of(root / path))
        gone += [counts[line] < old for line, (old, new) in (lines or {}).items() if new < old]
    return any(gone) if gone else bool(expected)


def state_of(root: Path, paths: Iterable[str]) -> str:
    """Returns a hash of the files, and of the branch that is checked out."""
    head = text_of(own / "HEAD") if (own := git_dir(root)) else ""
    return short_hash(head, *(text_of(root / path) for path in paths))


def _line_counts(text: str) -> Counter[str]:
    return Counter(short_hash(line.rstrip()) for line in text.splitlines() if line.strip())
