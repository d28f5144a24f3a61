"""Stores one report's fix in state_dir: its proof, its diff, how to undo it, and how to tell that it was merged."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks.results import CheckSummary, is_no_worse
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.checks.test_result import TestResult
from resolverd.fixes.landing.edits import Edit, file_equals, read_edits, read_head, write_edits
from resolverd.fixes.landing.expected_lines import ExpectedLines, expected_lines, has_lines, may_have_lines, state_of
from resolverd.fixes.proof.seen_failure import SeenFailure
from resolverd.reports.outcome import Proof
from resolverd.util.files import write_atomically
from resolverd.util.stored import read_record, write_record
from resolverd.util.text import decode, text_of

# Left out of a stored fix when they are not known.
_OPTIONAL = ("tests_before", "proving_tests", "doubts", "branch", "head", "is_from_runner")


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A proven change. It is not kept with the claim, where others could write that a change is proven."""

    playbook: str
    snapshot: str
    tree: str
    paths: Sequence[str]
    proof: str
    # The names of the checks that proved it.
    witnesses: Sequence[str]
    how: str
    summary: str
    cost: str
    # Files that running the checks changes by itself.
    noise: Sequence[str]
    # By command: the checks that fail with the fix only as they did without it.
    still_failing: Mapping[str, CheckSummary] = field(default_factory=dict)
    # By name: how many tests each check ran on the snapshot, if it says.
    tests_before: Mapping[str, int] = field(default_factory=dict)
    # By the check's name: the tests that proved it, which are enough to check it again on the same tree.
    proving_tests: Mapping[str, Sequence[TestResult]] = field(default_factory=dict)
    # Why a person should look at it before it lands.
    doubts: Sequence[str] = ()
    # Where the checkout was at the snapshot. The branch is empty for a detached HEAD, and None if it is not known.
    branch: str | None = None
    head: str | None = None

    def allows(self, result: CheckResult) -> bool:
        """Whether the result is as good as when the fix was proven."""
        tests = self.proving_tests.get(result.check.name, ())
        if result.is_focused:
            return result.passes(tests) and (result.passed or str(result.check.command) in self.still_failing)
        # It may have been proven for another report, which did not need this check to pass outright.
        if result.check.kind.must_pass:
            return result.passed
        known = self.still_failing.get(str(result.check.command))
        return is_no_worse(known, result.summary_like(known))


def unproven_fix(playbook: str, snapshot: str, tree: str, paths: Sequence[str], summary: str, cost: str) -> Fix:
    """Returns the record of a change that only a person's word can land."""
    how = "none: no check showed that it fixes the error."
    return Fix(
        playbook=playbook,
        snapshot=snapshot,
        tree=tree,
        paths=paths,
        proof=Proof.NONE,
        witnesses=(),
        how=how,
        summary=summary,
        cost=cost,
        noise=(),
    )


@dataclass(frozen=True, kw_only=True)
class Rejection:
    # The person's words, and the change that they were about. Both are scrubbed.
    reason: str
    diff: str


class FixStore:
    def __init__(self, state: StateDir, key: str) -> None:
        self.key, self._state = key, state
        self._folder = state.fix_folder(key)

    def save_fix(self, fix: Fix) -> None:
        write_record(self._writable("fix.json"), {"fix": asdict(fix, dict_factory=_without_unset)})

    def save_proven(self, fix: Fix, patch: bytes) -> None:
        """Saves a new fix, and with it a patch, so that however the work on it ends a person can have it."""
        self.save_patch(_patch_name(fix), patch)
        self.save_fix(fix)

    def where_kept(self) -> str:
        """Returns a sentence that says where the stored fix's patch is, or nothing if there is none."""
        with contextlib.suppress(ResolverdError):
            if (fix := self.fix()) and (file := self._folder / f"{_patch_name(fix)}.patch").exists():
                return f"The proven fix is kept as a patch: git apply {shlex.quote(str(file))}"
        diff = self._folder / "latest.diff"
        return f"The proven fix can be read in {diff}" if diff.exists() else ""

    def fix(self) -> Fix | None:
        return read_record(self._folder / "fix.json", Fix, "fix")

    def save_unproven(self, fix: Fix, patch: bytes) -> None:
        self.save_patch(_patch_name(fix), patch)
        self._write_unproven(fix)

    def withdraw_unproven(self, playbook: str) -> None:
        """Records that the playbook's latest run left no such change, so that an earlier one cannot pass for it."""
        stored = self._stored_unproven()
        # An empty record rather than none, since a diff with no record is the first release's.
        if (stored.playbook == playbook) if stored else (self.diff() is not None):
            self._write_unproven(unproven_fix(playbook, "", "", [], "", ""))

    def unproven(self, playbook: str) -> Fix | None:
        """Returns the playbook's latest change, if all that stands against it is the lack of a proof."""
        if stored := self._stored_unproven():
            return stored if stored.playbook == playbook and stored.paths else None
        # The first release kept only its branch or its patch.
        return None if self.has_landed() or self.diff() is None else unproven_fix(playbook, "", "", [], "", "")

    def _stored_unproven(self) -> Fix | None:
        return read_record(self._folder / "unproven.json", Fix, "fix")

    def _write_unproven(self, fix: Fix) -> None:
        write_record(self._writable("unproven.json"), {"fix": asdict(fix, dict_factory=_without_unset)})

    def patch_of(self, fix: Fix) -> Path | None:
        files = (self._folder / f"{name}.patch" for name in (_patch_name(fix), fix.playbook))
        return next((file for file in files if file.exists()), None)

    def add_rejection(self, rejection: Rejection) -> None:
        every = [*self.rejections(), rejection]
        write_record(self._writable("rejections.json"), {"rejections": list(map(asdict, every))})

    def rejections(self) -> list[Rejection]:
        return read_record(self._folder / "rejections.json", list[Rejection], "rejections") or []

    def save_landing(self, edits: Sequence[Edit], head: str | None = None) -> None:
        write_edits(self._writable("landing.json"), "landing", edits, head)

    def landing(self) -> list[Edit]:
        return read_edits(self._folder / "landing.json", "landing")

    def landed_on(self) -> str | None:
        """Returns the commit that HEAD was at when the fix landed, if that was recorded."""
        return read_head(self._folder / "landing.json")

    def landed_at(self) -> float:
        return (self._folder / "landing.json").stat().st_mtime

    def has_landed(self) -> bool:
        return (self._folder / "landing.json").exists()

    def forget_landing(self) -> None:
        (self._folder / "landing.json").unlink(missing_ok=True)

    def save_diff(self, text: str) -> None:
        """Saves the latest change, already scrubbed, for a person to read."""
        write_atomically(self._writable("latest.diff"), text.encode("utf-8", "replace"))

    def diff(self) -> str | None:
        file = self._folder / "latest.diff"
        return file.read_text("utf-8") if file.exists() else None

    def save_patch(self, name: str, patch: bytes) -> Path:
        write_atomically(file := self._writable(f"{name}.patch"), patch)
        return file

    def has_patch(self, playbook: str) -> bool:
        """Whether the playbook's change was kept as a patch in place of a branch."""
        return (self._folder / f"{playbook}.patch").exists()

    def save_seen_failures(self, seen: Sequence[SeenFailure]) -> None:
        stored = [asdict(each, dict_factory=_without_unset) for each in seen]
        write_record(self._writable("failures.json"), {"failures": stored})

    def seen_failures(self) -> list[SeenFailure]:
        return read_record(self._folder / "failures.json", list[SeenFailure], "failures") or []

    def expect_merge(self, files: Sequence[FileChange]) -> None:
        """Records how often each changed line should occur once the fix is in, by whatever merge it gets there."""
        expected = {file.path: expected_lines(file.old, file.new) for file in files}
        write_record(self._writable("review.json"), {"review": expected})

    def is_merged(self, root: Path) -> bool:
        """Whether the files look as `expect_merge` recorded. Cheap enough to poll; the checks then confirm it."""
        return has_lines(root, self._expected())

    def may_be_merged(self, root: Path) -> bool:
        """Whether the files may hold the fix with an edit, and have changed since `note_unmerged`."""
        expected, file = self._expected(), self._folder / "unmerged"
        return may_have_lines(root, expected) and text_of(file) != state_of(root, expected)

    def files_state(self, root: Path) -> str:
        return state_of(root, self._expected())

    def note_unmerged(self, files_state: str) -> None:
        write_atomically(self._writable("unmerged"), files_state.encode())

    def _expected(self) -> dict[str, ExpectedLines]:
        return read_record(self._folder / "review.json", dict[str, ExpectedLines], "review") or {}

    def is_landed_in(self, root: Path) -> bool:
        """Whether the checkout still has every line that the landing changed, whatever has been edited beside them."""
        edits = self.landing()
        expected = {
            edit.path: expected_lines(*(decode(each.data) if each else None for each in (edit.before, edit.after)))
            for edit in edits
        }
        return all(file_equals(root, edit.path, edit.after) for edit in edits) or has_lines(root, expected)

    def _writable(self, name: str) -> Path:
        """Returns the file's path, having made its folder."""
        self._state.folder("changes")
        self._folder.mkdir(exist_ok=True)
        return self._folder / name


def _without_unset(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {key: value for key, value in fields if key not in _OPTIONAL or value not in (None, False, {}, [], ())}


def _patch_name(fix: Fix) -> str:
    # A second fix, after `retry`, must not replace the first.
    return f"{'unproven' if fix.proof == Proof.NONE else 'proven'}-{fix.tree[:8]}"
