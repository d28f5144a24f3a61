"""Real projects' bug-fix commits, each with the report that might have led to it."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from replay.dependencies import Dependencies
from replay.git import SetupError, git, paths

_REPORT_FIELDS = (
    *("error_message", "category", "severity", "stack_trace", "affected_files", "affected_modules"),
    *("agent_context", "environment", "reproduce"),
)
_LANGUAGES = {".py": "Python", ".ts": "TypeScript", ".js": "JavaScript", ".rs": "Rust", ".go": "Go", ".java": "Java"}


@dataclass(frozen=True, kw_only=True)
class Commit:
    name: str
    clone: Path
    commit: str
    language: str
    dependencies: Dependencies
    report: Mapping[str, object]
    settings: Mapping[str, object] = field(default_factory=dict)

    def prepare(self, checkout: Path, scratch: Path) -> str:
        parent = git(self.clone, "rev-parse", "--verify", f"{self.commit}^").decode().strip()
        git(checkout, "clone", "--quiet", "--shared", "--no-checkout", self.clone, ".")
        git(checkout, "checkout", "--quiet", "-B", "replay", parent)
        # What the clone ignores must not pass for uncommitted work at a commit that did not ignore it yet.
        ignored = paths(self.clone, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        (checkout / ".git/info").mkdir(exist_ok=True)
        (checkout / ".git/info/exclude").write_text("".join(f"/{name}\n" for name in ignored))
        self.dependencies.give(checkout)
        patch = scratch / "fix.patch"
        patch.write_bytes(git(self.clone, "diff-tree", "--patch", "--binary", parent, self.commit))
        git(checkout, "apply", "--check", patch)
        return f"git apply --whitespace=nowarn {shlex.quote(str(patch))}"

    def is_changed(self, checkout: Path, scratch: Path) -> bool:
        try:
            git(checkout, "apply", "--check", "--reverse", scratch / "fix.patch")
        except SetupError:
            return False
        return True


def load(file: Path, clones: Path, scratch: Path, only: str) -> list[Commit]:
    """Reads a list, or an object that has one under `commits`. The clone of `owner/name` is `clones/name`."""
    listed = json.loads(file.read_text())
    projects: dict[Path, tuple[str, Dependencies]] = {}
    commits = []
    for entry in listed["commits"] if isinstance(listed, dict) else listed:
        name = f"{entry['repo']}@{entry['commit'][:8]}"
        if only not in name:
            continue
        clone = (clones / Path(entry["repo"]).name).resolve()
        if clone not in projects:
            if not (clone / ".git").exists():
                raise SetupError(f"{entry['repo']} is not cloned at {clone}")
            projects[clone] = _language(clone), Dependencies(clone, scratch / clone.name)
        language, dependencies = projects[clone]
        report = {key: entry[key] for key in _REPORT_FIELDS if key in entry}
        commits.append(
            Commit(
                name=name,
                clone=clone,
                commit=entry["commit"],
                language=language,
                dependencies=dependencies,
                report=report,
            )
        )
    return commits


def _language(clone: Path) -> str:
    found = Counter(filter(None, (_LANGUAGES.get(Path(name).suffix) for name in paths(clone, "ls-files"))))
    return max(found, key=found.__getitem__, default="other")
