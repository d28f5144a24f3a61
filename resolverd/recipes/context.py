"""What a packaged recipe has to go on: the report's text, and the repo."""

import functools
import os
import posixpath
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from resolverd.redact import without_homes
from resolverd.reports.report import Report
from resolverd.util.text import printable

_FROM_HOME = re.compile(r"(?<![\w.~-])~/[^/\s'\":]+")


def _in_full(found: re.Match[str]) -> str:
    """Reporters scrub the home folder out of paths. An import alias such as ~/components is left as it is."""
    full = os.path.expanduser(found[0])
    return full if os.path.isdir(full) else found[0]


class StepFailed(Exception):
    """The step's answer is no. The message is the sentence that goes into the notes."""


@dataclass(frozen=True)
class RecipeContext:
    root: Path
    report: Report

    @functools.cached_property
    def text(self) -> str:
        """A carriage return inside a line is itself a symptom, so it is kept, written as shells show it."""
        raw = f"{self.report.message}\n{self.report.trace}".replace("\r\n", "\n").replace("\r", "^M")
        raw = printable(raw).replace(f"{without_homes(str(self.root))}/", f"{self.root}/")
        return _FROM_HOME.sub(_in_full, raw)

    @functools.cached_property
    def tracked(self) -> frozenset[str]:
        listed = self.git("ls-files", "-z")
        if listed.returncode:
            raise StepFailed("this is not a git repo that we can read")
        return frozenset(os.fsdecode(listed.stdout).split("\0")[:-1])

    def git(self, *arguments: str, index: Path | None = None) -> subprocess.CompletedProcess[bytes]:
        env = os.environ | {"GIT_INDEX_FILE": str(index)} if index else None
        # This process is itself one of a playbook's commands, so its children are timed and ended with it.
        return subprocess.run(["git", *arguments], cwd=self.root, env=env, capture_output=True, check=False)

    def is_ignored(self, path: str) -> bool:
        return self.git("check-ignore", "-q", "--", f"./{path}").returncode == 0

    def is_plain_file(self, path: str) -> bool:
        """A regular file, with no link on the way to it."""
        return (self.root / path).is_file() and os.path.realpath(self.root / path) == str(self.root / path)

    def locate(self, mentioned: str, among: Collection[str]) -> str | None:
        """The repo's file that a message means. A relative one may start from any folder, if only one file fits."""
        if mentioned.startswith("/"):
            roots = filter(None, (str(self.root), self.report.reported_root.rstrip("/")))
            forms = (posixpath.normpath(mentioned), os.path.realpath(mentioned))
            inside = [form[len(root) + 1 :] for root in roots for form in forms if form.startswith(f"{root}/")]
            return next((path for path in inside if path in among), None)
        relative = posixpath.normpath(mentioned)
        fits = [path for path in among if path.endswith(f"/{relative}")]
        # Of an absolute path with a space in the root, a pattern finds only what follows the space.
        fits = fits or [path for path in among if f"{self.root}/{path}".endswith(f" {relative}")]
        if len(fits) > 1:
            affected = {posixpath.dirname(path) for path in self.report.affected_files}
            fits = [path for path in fits if posixpath.dirname(path) in affected]
        return relative if relative in among else fits[0] if len(fits) == 1 else None
