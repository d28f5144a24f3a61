"""Stores one report's fix in state_dir: its proof, its diff, how to undo it, and how to tell that it was merged."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks.results import CheckSummary, is_no_worse
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.landing.edits import Edit, file_equals, read_edits, write_edits
from resolverd.fixes.landing.expected_lines import ExpectedLines, expected_lines, has_lines
from resolverd.fixes.proof.seen_failure import SeenFailure
from resolverd.util.files import write_atomically
from resolverd.util.stored import read_record, write_record
from resolverd.util.text import decode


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

    def allows(self, result: CheckResult) -> bool:
        """Whether the result is as good as when the fix was proven."""
        # It may have been proven for another report, which did not need this check to pass outright.
        if result.check.kind.must_pass:
            return result.passed
        return is_no_worse(self.still_failing.get(str(result.check.command)), result.summary)


class FixStore:
    def __init__(self, state: StateDir, key: str) -> None:
        self.key, self._state = key, state
        self._folder = state.fix_folder(key)

    def save_fix(self, fix: Fix) -> None:
        write_record(self._writable("fix.json"), {"fix": asdict(fix)})

    def fix(self) -> Fix | None:
        return read_record(self._folder / "fix.json", Fix, "fix")

    def save_landing(self, edits: Sequence[Edit]) -> None:
        write_edits(self._writable("landing.json"), "landing", edits)

    def landing(self) -> list[Edit]:
        return read_edits(self._folder / "landing.json", "landing")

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

    def save_patch(self, playbook: str, patch: bytes) -> Path:
        write_atomically(file := self._writable(f"{playbook}.patch"), patch)
        return file

    def has_patch(self, playbook: str) -> bool:
        """Whether the playbook's change was kept as a patch in place of a branch."""
        return (self._folder / f"{playbook}.patch").exists()

    def save_seen_failures(self, seen: Sequence[SeenFailure]) -> None:
        write_record(self._writable("failures.json"), {"failures": list(map(asdict, seen))})

    def seen_failures(self) -> list[SeenFailure]:
        return read_record(self._folder / "failures.json", list[SeenFailure], "failures") or []

    def expect_merge(self, files: Sequence[FileChange]) -> None:
        """Records how often each changed line should occur once the fix is in, by whatever merge it gets there."""
        expected = {file.path: expected_lines(file.old, file.new) for file in files}
        write_record(self._writable("review.json"), {"review": expected})

    def is_merged(self, root: Path) -> bool:
        """Whether the files look as `expect_merge` recorded. Cheap enough to poll; the checks then confirm it."""
        return has_lines(root, read_record(self._folder / "review.json", dict[str, ExpectedLines], "review") or {})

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
