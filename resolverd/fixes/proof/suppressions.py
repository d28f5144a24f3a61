"""Comments that tell a checker to overlook a line. A real fix may need one, but one alone is not a fix."""

import re
from collections import Counter
from collections.abc import Sequence

from resolverd.config.settings import Settings
from resolverd.fixes.change import Change, FileChange
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.proof.verdict import Rejected
from resolverd.fixes.workspace.trees import Entry
from resolverd.reports.outcome import Reason

_SUPPRESSION = re.compile(
    r"(?i)(?P<opening>(?://|\*|#)[ \t]*+)"
    r"(?:@ts-(?:ignore|expect-error|nocheck)|eslint-disable|(?:biome|prettier)-ignore|noqa|nolint|shellcheck disable"
    r"|(?:type|pyright): *ignore|pylint: *disable|fmt: *(?:off|skip)"
    r"|(?:ruff|flake8): *noqa|mypy: *(?:ignore-errors|disable-error-code))"
)


def only_silenced(trial: Trial, fixed: Sequence[Evidence]) -> Rejected | None:
    """Reruns the checks without the suppression comments that the change adds, in case they are all that it does."""
    names = [each.name for each in fixed if not each.tests]
    if not names or not (tree := _without_new_suppressions(trial.change, trial.runner.settings)):
        return None
    bare = trial.runner.run_at(tree, "without the waivers that it adds", dict.fromkeys(names, ()))
    for result in (bare[name] for name in names):
        if trial.baseline.is_back_in(result):
            why = f"it only silences the error: without the waiver comments that it adds, {result}"
            return Rejected(why, result.run.digest, Reason.UNPROVEN)
    return None


def _without_new_suppressions(change: Change, settings: Settings) -> str | None:
    """Returns the change's tree with each suppression that it adds made a plain comment, or None if it adds none."""
    edits = {}
    for file in change.files:
        entry = change.differences[file.path].new
        if not entry or not entry.is_file or is_unprotected(file.path, settings):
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
