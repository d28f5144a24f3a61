"""Stores one report's fix in state_dir: its proof, its diff, how to undo it, and how to tell that it was merged."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks.results import CheckSummary, is_no_worse
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.landing.edits import Edit, read_edits, write_edits
from resolverd.reports.report import short_hash
from resolverd.util.files import write_atomically
from resolverd.util.stored import read_record, write_record
from resolverd.util.text import decode

# By path: None for a deleted file, else each changed line's hash, with how often it occurs before and after.
_ExpectedLines = dict[str, dict[str, tuple[int, int]] | None]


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
        self._folder = state.path / "changes" / key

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

    def expect_merge(self, files: Sequence[FileChange]) -> None:
        """Records how often each changed line should occur once the fix is in, by whatever merge it gets there."""
        expected: _ExpectedLines = {}
        for file in files:
            old, new = _line_counts(file.old or ""), _line_counts(file.new or "")
            changed = {line: (old[line], new[line]) for line in old | new if old[line] != new[line]}
            expected[file.path] = None if file.new is None else changed
        write_record(self._writable("review.json"), {"review": expected})

    def is_merged(self, root: Path) -> bool:
        """Whether the files look as `expect_merge` recorded. Cheap enough to poll; the checks then confirm it."""
        expected = read_record(self._folder / "review.json", _ExpectedLines, "review") or {}
        for path, lines in expected.items():
            if (lines is None) == (root / path).is_file():
                return False
            counts = _line_counts(decode((root / path).read_bytes())) if lines else Counter()
            if any(
                counts[line] < new if new > old else counts[line] > new for line, (old, new) in (lines or {}).items()
            ):
                return False
        # A change that only moves lines or sets a mode cannot be seen this way.
        return any(lines != {} for lines in expected.values())

    def _writable(self, name: str) -> Path:
        """Returns the file's path, having made its folder."""
        self._state.folder("changes")
        self._folder.mkdir(exist_ok=True)
        return self._folder / name


def _line_counts(text: str) -> Counter[str]:
    return Counter(short_hash(line.rstrip()) for line in text.splitlines() if line.strip())
