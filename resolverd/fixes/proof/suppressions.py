"""Comments that tell a checker to overlook a line. A real fix may need one, but one alone is not a fix."""

import re
from collections import Counter

from resolverd.config.settings import Settings
from resolverd.fixes.change import Change, FileChange, is_test_file
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.workspace.trees import Entry

_SUPPRESSION = re.compile(
    r"(?i)(?P<opening>(?://|\*|#)[ \t]*+)"
    r"(?:@ts-(?:ignore|expect-error|nocheck)|eslint-disable|(?:biome|prettier)-ignore|noqa|nolint|shellcheck disable"
    r"|(?:type|pyright): *ignore|pylint: *disable|fmt: *(?:off|skip))"
)


def without_new_suppressions(change: Change, settings: Settings) -> str | None:
    """Returns the change's tree with each suppression that it adds made a plain comment, or None if it adds none."""
    edits = {}
    for file in change.files:
        entry = change.differences[file.path].new
        # What a suppression in a test hides is back when the checks are run with the tests as they were.
        if not entry or not entry.is_file or is_test_file(file.path) or is_unprotected(file.path, settings):
            continue
        if (text := _with_plain_comments(file)) != file.new:
            edits[file.path] = Entry(entry.mode, change.trees.write(text.encode("utf-8", "replace")))
    return change.trees.edited(change.tree, edits) if edits else None


def _with_plain_comments(file: FileChange) -> str:
    old, new = (file.old or "").splitlines(), (file.new or "").splitlines(keepends=True)
    for removed, added in file.spans:
        # An edited line keeps the suppression that it had.
        inherited = Counter(map(_suppression_in, old[removed]))
        for number in range(added.start, added.stop):
            if inherited[suppression := _suppression_in(new[number])]:
                inherited[suppression] -= 1
            else:
                new[number] = _SUPPRESSION.sub(r"\g<opening>waived", new[number])
    return "".join(new)


def _suppression_in(line: str) -> str:
    """Returns it to the end of the line, so that one with a further code counts as new."""
    return line[found.start() :].rstrip() if (found := _SUPPRESSION.search(line)) else ""
