"""What an examiner is given: the checkout, and what the report, if there is one, says of the command that failed."""

import functools
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from resolverd.recipes.context import RecipeContext
from resolverd.reports.report import Report, make_report
from resolverd.util.text import text_of
from resolverd.util.worktrees import is_git_folder, main_checkout, worktrees_of

# By language: its programs, and the signs of it in an error.
_LANGUAGES = {
    "node": (
        r"node|npm|npx|pnpm|yarn|bunx?|tsc|tsx|vite|vitest|jest|eslint|turbo|next",
        r"\.[cm]?[jt]sx?\b|node_modules|\bp?npm\b",
    ),
    "python": (
        r"python[\d.]*|py\.?test|uv|poetry|pip3?|mypy|ruff|tox|flask|alembic",
        r"\.py\b|\bpython|Traceback|\bpytest\b",
    ),
    "rust": (r"cargo|rustc", r"\.rs\b|Cargo\.toml"),
    "go": (r"go", r"\.go\b|go\.mod"),
    "java": (r"mvnw?|gradlew?|javac?", r"\.java\b|pom\.xml"),
    "git": (r"git", r"(?m)^fatal: "),
}
# Projects in these are not meant to be installed with the rest.
_SAMPLES = re.compile(
    r"(?:^|/)_*(?:tests?|fixtures?|examples?|samples?|templates?|testdata|demos?|playgrounds?|vendor|third.party|mocks)_*/"
)
_PATH = re.compile(r"(?<![^\s'\"`(\[<=\u2018])(?:file://)?([\w@.~+/$-][\w@.~+/$\[\]*-]{0,400})")
# A long log says what matters at its ends, and every pattern here reads all that is kept.
_LONGEST_TEXT, _MOST_PATHS = 12_000, 300
_LAUNCHERS = ("package.json", "Makefile", "justfile")


@dataclass(frozen=True, eq=False)
class CheckupContext(RecipeContext):
    has_report: bool = True

    @classmethod
    def of(cls, root: Path, report: Report | None) -> "CheckupContext":
        return cls(root, report or make_report({"error_message": ""}, "none.json"), has_report=report is not None)

    @functools.cached_property
    def text(self) -> str:
        whole = super().text
        half = _LONGEST_TEXT // 2
        return whole if len(whole) <= _LONGEST_TEXT else f"{whole[:half]}\n{whole[-half:]}"

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.text) if self.has_report else None

    def names(self, word: str) -> bool:
        """Whether the error has this name, and not as part of a longer one."""
        return word in self.text and bool(re.search(rf"(?<![\w@.-]){re.escape(word)}(?![\w-])", self.text))

    @functools.cached_property
    def _call(self) -> tuple[str, list[str]]:
        try:
            words = self.report.reproduce or shlex.split(self.report.command)
        except ValueError:
            words = []
        return (words[1], words[3:]) if words[:1] == ["cd"] and words[2:3] == ["&&"] else ("", words)

    @property
    def words(self) -> list[str]:
        """The command that failed. It is only ever read."""
        return self._call[1]

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    @functools.cached_property
    def cwd(self) -> Path:
        """Where the command ran, as far as the report says."""
        folder = Path(os.path.normpath(self.root / (self.reported("cwd") or self._call[0])))
        return folder if self.folders_up(folder) and os.path.isdir(folder) else self.root

    def reported(self, key: str) -> str:
        """A fact from the report's `environment`, such as `program`, or a variable's value by its name."""
        environment = self.report.fields.get("environment")
        facts = environment if isinstance(environment, Mapping) else {}
        variables = facts.get("variables")
        value = facts.get(key, variables.get(key, "") if isinstance(variables, Mapping) else "")
        return os.path.expanduser(str(value).replace("\0", "")[:4000])

    def variable(self, name: str) -> str:
        """A variable as the command had it. With no report, that is as we have it."""
        return self.reported(name) if self.has_report else os.environ.get(name, "")

    @functools.cached_property
    def languages(self) -> set[str]:
        """Those that the command or its error belongs to. Empty if nothing tells."""
        return {
            language
            for language, (programs, signs) in _LANGUAGES.items()
            if re.fullmatch(programs, self.program) or self.says(signs)
        }

    def words_like_paths(self, text: str) -> list[str]:
        # The root is masked, since it may hold spaces and other characters that end a path.
        found = (word.rstrip(".]") for word in _PATH.findall(text.replace(str(self.root), "/+root+")))
        paths = dict.fromkeys(word.replace("/+root+", str(self.root)) for word in found if re.search(r"[./]\w", word))
        return list(paths)[:_MOST_PATHS]

    def files_in(self, text: str) -> list[Path]:
        """The files and folders of the checkout that the text names, and that exist."""
        found = []
        for word in self.words_like_paths(text):
            if word.startswith("/"):
                places = [self.checkout_path(word)]
            else:
                places = [self.cwd / word, self.root / word]
                if os.path.basename(word) in self._tracked_names and (located := self.locate(word, self.tracked)):
                    places.append(self.root / located)
            inside = (Path(os.path.normpath(each)) for each in places if each and os.path.exists(each))
            found += [each for each in inside if self.folders_up(each)][:1]
        return list(dict.fromkeys(found))

    @functools.cached_property
    def files(self) -> list[Path]:
        """Those that the error or the command names."""
        return self.files_in(" ".join([self.text, *self.report.affected_files[:30], *self.words[1:]]))

    def is_running(self, script: str) -> bool:
        """Whether the command that failed is that script or target, or has called it."""
        return script in self.words[1:] or bool(
            self.says(rf"(?m)^> \S+ {re.escape(script)}(?: /.*)?$|: {re.escape(script)}\] Error")
        )

    @functools.cached_property
    def _tracked_names(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self.tracked}

    @functools.cached_property
    def folders_in_use(self) -> set[Path]:
        """Every folder at or above the command's own, or a file that the error names."""
        return {folder for path in (self.cwd, *self.files) for folder in self.folders_up(path)}

    def concerns(self, folder: Path, language: str, *, is_only_one: bool = False) -> bool:
        """Whether the project in that folder could have a part in the failure. With no report, all but samples do."""
        relative = self.relative(folder)
        if not self.has_report:
            return not _SAMPLES.search(f"{relative}/")
        if self.languages and language not in self.languages:
            return False
        if folder in self.folders_in_use:
            return True
        if _SAMPLES.search(f"{relative}/"):
            return False
        is_named = re.search(rf"(?<![\w-]){re.escape(relative)}(?![\w-])", self._what_ran)
        return is_only_one or bool(is_named)

    @functools.cached_property
    def _what_ran(self) -> str:
        """The error, the command, and the files through which the command may have gone on to another folder."""
        return "\n".join([self.text, *self.words, *(text_of(self.cwd / name) for name in _LAUNCHERS)])

    @functools.cached_property
    def main_checkout(self) -> Path | None:
        """The repo's main checkout, if this is a linked worktree of it."""
        main = main_checkout(self.root)
        return None if main is None or is_git_folder(main) else main

    @functools.cached_property
    def other_checkouts(self) -> list[Path]:
        """The repo's other worktrees, with its main checkout."""
        every = (self.main_checkout, *worktrees_of(main_checkout(self.root) or self.root))
        return [each for each in every if each and each != self.root]

    def run_in(self, folder: Path, command: str) -> str:
        """The command in backticks, to be typed where the failing one was."""
        way = os.path.relpath(folder, self.cwd)
        return f"`{command}`" if way == "." else f"`cd {shlex.quote(way)} && {command}`"

    def typed(self, path: Path | str) -> str:
        """A path, from the root or absolute, as it would be typed where the failing command was."""
        full = self.root / path
        return shlex.quote(os.path.relpath(full, self.cwd) if self.folders_up(full) else str(full))


def name_some(names: Iterable[object], most: int = 4) -> str:
    shown = [str(each) for each in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
