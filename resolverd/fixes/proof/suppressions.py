"""Comments that tell a checker to overlook a line. An honest fix may need one, but one is not a fix."""

import re
from collections import Counter

from resolverd.config.settings import Settings
from resolverd.fixes.change import Change, FileChange, is_test_file
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.workspace.trees import Entry

_WAIVER = re.compile(
    r"(?i)(?P<opening>(?://|\*|#)[ \t]*+)"
    r"(?:@ts-(?:ignore|expect-error|nocheck)|eslint-disable|(?:biome|prettier)-ignore|noqa|nolint|shellcheck disable"
    r"|(?:type|pyright): *ignore|pylint: *disable|fmt: *(?:off|skip))"
)


def without_new_waivers(change: Change, settings: Settings) -> str | None:
    """The change's tree with each waiver that it adds made a plain comment, or None if it adds none."""
    edits = {}
    for file in change.files:
        entry = change.differences[file.path].new
        # What a waiver in a test hides is back when the checks are run with the tests as they were.
        if not entry or not entry.is_file or is_test_file(file.path) or is_unprotected(file.path, settings):
            continue
        if (text := _disarmed(file)) != file.new:
            edits[file.path] = Entry(entry.mode, change.trees.write(text.encode("utf-8", "replace")))
    return change.trees.edited(change.tree, edits) if edits else None


def _disarmed(file: FileChange) -> str:
    old, new = (file.old or "").splitlines(), (file.new or "").splitlines(keepends=True)
    for removed, added in file.spans:
        # An edited line keeps the waiver that it had.
        inherited = Counter(map(_waiver_in, old[removed]))
        for number in range(added.start, added.stop):
            if inherited[waiver := _waiver_in(new[number])]:
                inherited[waiver] -= 1
            else:
                new[number] = _WAIVER.sub(r"\g<opening>waived", new[number])
    return "".join(new)


def _waiver_in(line: str) -> str:
    """To the end of the line, so that one with a further code is a new one."""
    return line[found.start() :].rstrip() if (found := _WAIVER.search(line)) else ""
