"""What must hold across any stretch of resolverd's work in which the user did nothing."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from soak.invariants import Invariant, require
from soak.machine.project import PARTS, Project, Tree, marks_in


@dataclass(frozen=True)
class Answer:
    """What a report's file says."""

    error_id: str
    part: str
    has_command: bool
    status: str
    reason: str
    notes: str
    finished_at: str


@dataclass(frozen=True)
class Stretch:
    project: Project
    before: Tree
    after: Tree


def check_users_work(stretch: Stretch) -> None:
    """Requires that no uncommitted line is gone, no committed fix is reverted, and git's own state is untouched."""
    project, before, after = stretch.project, stretch.before, stretch.after
    for name, text in before.files.items():
        if gone := marks_in(text) - marks_in(after.files.get(name, "")):
            lost = gone - marks_in(project.committed(name) or "")
            require(not lost, Invariant.EDIT, f"{name} lost the uncommitted {', '.join(sorted(lost)[:3])}")
    for part in PARTS:
        if "straight" in before.first_line(part) and "straight" not in after.first_line(part):
            is_committed = (project.committed(f"{part}.txt") or "").startswith(f"{before.first_line(part)}\n")
            require(not is_committed, Invariant.EDIT, f"the committed fix of {part}.txt was reverted")
    require(before.git_files == after.git_files, Invariant.EDIT, "HEAD, the index, the stash or a branch changed")


def check_answer(stretch: Stretch, answer: Answer) -> Iterator[str]:
    """Requires that an answer given in this stretch is true. Yields the name of each claim that its notes make."""
    said = f"{answer.error_id} says:\n{answer.notes}"
    if answer.status == "resolved":
        require(stretch.project.passes(answer.part), Invariant.RETRY, f"the check fails, but {said}")
    # A known answer tells of another report's past.
    own_notes = re.sub(r"(?m)^Known answer: .*", "", answer.notes)
    for name, (pattern, holds) in CLAIMS.items():
        for match in re.finditer(pattern, own_notes):
            require(holds(stretch, answer, match), Invariant.NOTES, f"'{name}' is untrue, but {said}")
            yield name


def _is_landed(stretch: Stretch, answer: Answer, _: re.Match[str]) -> bool:
    return stretch.after.has_fix(answer.part) or f"may no longer hold it: {answer.part}.txt" in answer.notes


def _is_uncommitted(stretch: Stretch, answer: Answer, _: re.Match[str]) -> bool:
    name = f"{answer.part}.txt"
    return stretch.after.files.get(name) != stretch.project.committed(name)


def _is_on_branch(stretch: Stretch, answer: Answer, match: re.Match[str]) -> bool:
    text = stretch.project.committed(f"{answer.part}.txt", f"refs/heads/{match[1]}")
    return text is not None and (answer.reason != "awaiting-review" or text.startswith(f"{answer.part} straight"))


def _is_in_patch(_stretch: Stretch, _answer: Answer, match: re.Match[str]) -> bool:
    return Path(shlex.split(match[1])[0]).is_file()


def _is_taken_back(stretch: Stretch, answer: Answer, _: re.Match[str]) -> bool:
    return not stretch.after.has_fix(answer.part)


def _is_not_landed(stretch: Stretch, answer: Answer, _: re.Match[str]) -> bool:
    if b"refs/heads/resolverd/" in stretch.after.git_files["HEAD"]:
        return True  # Looking at a review branch lands nothing.
    # Another report's fix may have landed later in the stretch.
    return not (stretch.before.has_fix(answer.part) and stretch.after.has_fix(answer.part))


def _still_fails(stretch: Stretch, answer: Answer, _: re.Match[str]) -> bool:
    # Without a command resolverd cannot know, and another report's fix may have landed later in the stretch.
    return not answer.has_command or "straight" not in stretch.before.first_line(answer.part)


# By name: the words that make a claim, and whether it is true. The full run fails if one is never made.
CLAIMS: dict[str, tuple[str, Callable[[Stretch, Answer, re.Match[str]], bool]]] = {
    "landed": (r"Changed, in the working tree|left in place", _is_landed),
    "not landed": (r"is not in the checkout", _is_not_landed),
    "uncommitted": (r"in the working tree and uncommitted", _is_uncommitted),
    "on a branch": (r"is on the branch (resolverd/[\w-]+)", _is_on_branch),
    "in a patch": (r"git apply (\S+\.patch)", _is_in_patch),
    "taken back": (r"was taken back", _is_taken_back),
    "would fail again": (r"A retry would fail again", _still_fails),
}
