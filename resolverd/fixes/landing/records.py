"""What we keep about one report's change, in state_dir: that it is proven, where it waits, and how to undo it."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from resolverd.config.state_dir import StateDir
from resolverd.errors import RefusedError
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks.results import CheckSummary, is_no_worse
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.landing.edits import Edit, edits_from_json, edits_to_json
from resolverd.reports.report import short_hash
from resolverd.util.files import write_atomically
from resolverd.util.text import decode

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A proven change. It is kept here rather than with the claim, so that only we can say that one is."""

    playbook: str
    snapshot: str
    tree: str
    paths: Sequence[str]
    proof: str
    witnesses: Sequence[str]
    how: str
    summary: str
    cost: str
    # Files that running the checks changes by itself.
    noise: Sequence[str]
    # By command: the checks that fail with the fix only as they did without it.
    still_failing: Mapping[str, CheckSummary] = field(default_factory=dict)

    def allows(self, result: CheckResult) -> bool:
        """The fix may have been proven for another report, which did not ask that this check pass outright."""
        if result.check.kind.must_pass:
            return result.passed
        return is_no_worse(self.still_failing.get(str(result.check.command)), result.summary)


class FixStore:
    def __init__(self, state: StateDir, key: str) -> None:
        self.key, self._state = key, state
        self._folder = state.path / "changes" / key

    def save_fix(self, fix: Fix) -> None:
        self._save("fix", asdict(fix))

    def fix(self) -> Fix | None:
        stored = self._load("fix")
        if not stored:
            return None
        failing = {command: CheckSummary(**fields) for command, fields in stored.get("still_failing", {}).items()}
        return Fix(**stored | {"still_failing": failing})

    def save_landing(self, edits: Sequence[Edit]) -> None:
        self._save("landing", edits_to_json(edits))

    def landing(self) -> list[Edit]:
        return edits_from_json(self._load("landing") or [])

    def forget_landing(self) -> None:
        (self._folder / "landing.json").unlink(missing_ok=True)

    def save_diff(self, text: str) -> None:
        """The latest change, scrubbed, for a person to read."""
        self._write("latest.diff", text.encode("utf-8", "replace"))

    def diff(self) -> str | None:
        file = self._folder / "latest.diff"
        return file.read_text("utf-8") if file.exists() else None

    def save_patch(self, playbook: str, patch: bytes) -> Path:
        return self._write(f"{playbook}.patch", patch)

    def expect_merge(self, files: Sequence[FileChange]) -> None:
        """Note how often each changed line should occur once the fix is in, by whatever merge it gets there."""
        expected = {}
        for file in files:
            old, new = _line_counts(file.old or ""), _line_counts(file.new or "")
            changed = {line: [old[line], new[line]] for line in old | new if old[line] != new[line]}
            expected[file.path] = None if file.new is None else changed
        self._save("review", expected)

    def is_merged(self, root: Path) -> bool:
        """Cheap enough to ask every few seconds. The checks then have the last word."""
        expected = self._load("review") or {}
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

    def _save(self, name: str, value: object) -> None:
        self._write(f"{name}.json", json.dumps({"format": FORMAT, name: value}).encode())

    def _write(self, name: str, data: bytes) -> Path:
        self._state.folder("changes")
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._folder / name, data)
        return self._folder / name

    def _load(self, name: str) -> Any:
        file = self._folder / f"{name}.json"
        try:
            stored = json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if stored["format"] > FORMAT:
            raise RefusedError(f"{file}: written by a newer resolverd; upgrade this one")
        return stored[name]


def _line_counts(text: str) -> Counter[str]:
    return Counter(short_hash(line.rstrip()) for line in text.splitlines() if line.strip())
