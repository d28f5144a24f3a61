"""What a recipe must provide, and what each of its steps is given: the report and the checkout."""

import functools
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO, Protocol, cast, runtime_checkable

from resolverd.redact import without_homes
from resolverd.reports.report import Report
from resolverd.util.spelling import real_path
from resolverd.util.text import printable

_FROM_HOME = re.compile(r"(?<![\w.~-])~/[^/\s'\":]+")


# Returns text for the report's notes, if it has any, or raises StepFailed.
Step = Callable[["RecipeContext"], str | None]


@runtime_checkable
class Recipe(Protocol):
    """A module of this package. Each step runs in a process of its own, so none can leave state for the next."""

    # Changes nothing. Fails if this is another fault, or the fix would be unsafe.
    when: Step
    # Makes the fix, and says what it did.
    run: Step
    # Changes nothing. Must fail before the fix and pass after it, and may run without `when`.
    verify: Step


class StepFailed(Exception):
    """The step declines or fails. The message goes into the report's notes."""


class OtherFault(StepFailed):
    """The error is not the one that the recipe mends. A reader has no use for the message, so only the log gets it."""


# Compared by identity, so that what has been read from the checkout can be cached for each context.
@dataclass(frozen=True, eq=False)
class RecipeContext:
    root: Path
    report: Report

    @functools.cached_property
    def text(self) -> str:
        """The report's message and trace. A carriage return inside a line is a symptom, so it is kept, as ^M."""
        raw = f"{self.report.message}\n{self.report.trace}".replace("\r\n", "\n").replace("\r", "^M")
        raw = printable(raw).replace(f"{without_homes(str(self.root))}/", f"{self.root}/")
        return _FROM_HOME.sub(_expand_home, raw)

    @functools.cached_property
    def tracked(self) -> frozenset[str]:
        listed = self.git("ls-files", "-z")
        if listed.returncode:
            raise OtherFault("this is not a git repo that we can read")
        return frozenset(listed.stdout.split("\0")[:-1])

    def git(
        self, *arguments: str, index: Path | None = None, stdin: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        # GitPython is safe here, since resolverd times and ends this whole process, and has filtered its environment.
        # Importing it is slow and runs `git version`, so that waits until a step needs git.
        try:
            from git import Git
        except ImportError:
            raise StepFailed("git is not on resolverd's PATH, or does not run") from None
        # GitPython would set both to C, also for the repo's filters. An empty one counts as unset.
        env = {name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")}
        code, output, errors = Git(self.root).execute(
            ["git", *arguments],
            env=env | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            istream=cast(BinaryIO | None, stdin),
            with_exceptions=False,
            with_extended_output=True,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        return subprocess.CompletedProcess(arguments, code, os.fsdecode(output), errors)

    def is_ignored(self, path: str | Path) -> bool:
        path = self.relative(self.root / path) if isinstance(path, Path) else path
        return not path.startswith("/") and self.git("check-ignore", "-q", "--", f"./{path}").returncode == 0

    def ignored_among(self, paths: Iterable[str]) -> dict[str, str]:
        """The ignored ones of these paths from the root, each with its rule, such as `dist/` in .gitignore."""
        # Git is slow to leave out the tracked ones itself, and gives up at a path that lies beyond a link.
        asked = [f"./{path}" for path in paths if path not in self.tracked and not self._is_beyond_a_link(path)]
        if not asked:
            return {}
        with tempfile.TemporaryFile() as listed:
            listed.write(os.fsencode("\0".join(asked)))
            listed.seek(0)
            found = self.git("check-ignore", "--no-index", "--stdin", "-z", "--verbose", stdin=listed).stdout.split(
                "\0"
            )
        rules = zip(found[0::4], found[2::4], found[3::4], strict=False)
        return {path[2:]: f"`{rule}` in {file}" for file, rule, path in rules if not rule.startswith("!")}

    def _is_beyond_a_link(self, path: str) -> bool:
        return any(os.path.islink(f"{self.root}/{path[: slash.start()]}") for slash in re.finditer("/", path))

    def is_plain_file(self, path: str) -> bool:
        """Whether it is a regular file, with no link on the way to it."""
        full = f"{self.root}/{path}"
        return os.path.isfile(full) and ".." not in path.split("/") and not self._is_beyond_a_link(f"{path}/")

    def relative(self, path: Path) -> str:
        """The path from the root, or the whole path if it lies elsewhere."""
        return "." if path == self.root else str(path).removeprefix(f"{self.root}/")

    def folders_up(self, folder: Path) -> list[Path]:
        """The folder, then each one above it as far as the root."""
        # By their parts, since `is_relative_to` would take most of the time in a large workspace.
        depth = len(folder.parts) - len(self.root.parts)
        if folder.parts[: len(self.root.parts)] != self.root.parts:
            return []
        return [folder, *(folder.parents[up] for up in range(depth))]

    def repo_path(self, mentioned: str) -> str | None:
        """A path from the report without the repo's root, or None if it lies elsewhere. It need not exist."""
        path = posixpath.normpath(mentioned)
        if not path.startswith("/"):
            return path
        # In a workspace, the report's paths are still those of the user's checkout.
        roots = filter(None, (str(self.root), os.environ.get("RESOLVERD_REPO"), self.report.reported_root.rstrip("/")))
        beside = real_path(posixpath.dirname(path)) / posixpath.basename(path)
        forms = (Path(path), beside, real_path(path))
        return next((str(at.relative_to(root)) for root in roots for at in forms if at.is_relative_to(root)), None)

    def checkout_path(self, mentioned: str) -> Path | None:
        """An absolute path or file URL from the report, as a path under the root."""
        mentioned = mentioned.removeprefix("file://")
        path = self.repo_path(mentioned) if mentioned.startswith("/") else None
        return None if path is None else self.root / path

    def locate(self, mentioned: str, among: Collection[str]) -> str | None:
        """Which of `among` a path from the report means. A relative one may start from any folder, if only one fits."""
        if mentioned.startswith("/"):
            roots = filter(None, (str(self.root), self.report.reported_root.rstrip("/")))
            forms = (posixpath.normpath(mentioned), str(real_path(mentioned)))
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


def _expand_home(found: re.Match[str]) -> str:
    """Undoes a reporter's scrubbing of the home folder. An import alias such as ~/components is left as it is."""
    full = os.path.expanduser(found[0])
    return full if os.path.isdir(full) else found[0]
