"""A code change, as git shows it. What the fixer says about the change is not trusted."""

import difflib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from resolverd.fixes.workspace.trees import Difference, Trees
from resolverd.util.text import decode, one_line

_SCRIPT = r"(?:[cm]?[jt]sx?|sh|bats|rs|rb)"
_TEST_MODULE = re.compile(
    r"(?:^|/)(?:tests?\.py|test_[^/]*\.py|[^/]*_(?:test|spec)\.(?:py|go|rb|exs|c|cc|cpp|dart|sh|[jt]s)"
    rf"|[^/]*\.(?:test|spec|cy)\.{_SCRIPT}|[^/]*Tests?\.(?:java|kt|cs|swift|php))$"
    rf"|(?:^|/)(?:__tests__|tests?)/.*\.{_SCRIPT}$|^test(?:s|[_.-][^/]*)?\.{_SCRIPT}$"
)
_TEST_FOLDER = re.compile(
    r"(?:(?:^|/)(?:tests?|__tests__|__snapshots__|__mocks__|testdata|e2e)|^spec)/(?!.*\.md$)|\.snap$"
    r"|(?:^|/)conftest\.py$"
)


def is_test_module(path: str) -> bool:
    return bool(_TEST_MODULE.search(path))


def is_test_file(path: str) -> bool:
    """Whether it is a test, or something that tests depend on: a helper, a fixture, an expected result."""
    return is_test_module(path) or bool(_TEST_FOLDER.search(path))


@dataclass(frozen=True)
class FileChange:
    path: str
    # None where the file is absent.
    old: str | None
    new: str | None
    is_link: bool = False

    @functools.cached_property
    def spans(self) -> list[tuple[slice, slice]]:
        """Each place that differs, among the old lines and among the new."""
        old, new = _lines(self.old), _lines(self.new)
        # Long files have many blank lines and lone braces, which the matcher must be let to pass over.
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 3000)
        return [(slice(a, b), slice(c, d)) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]

    @functools.cached_property
    def hunks(self) -> list[tuple[list[str], list[str]]]:
        """The lines removed and the lines added, at each of those places."""
        old, new = _lines(self.old), _lines(self.new)
        return [(old[removed], new[added]) for removed, added in self.spans]

    @property
    def removed(self) -> list[str]:
        return [line for removed, _ in self.hunks for line in removed]

    @property
    def added(self) -> list[str]:
        return [line for _, added in self.hunks for line in added]


@dataclass(frozen=True)
class Change:
    trees: Trees
    snapshot: str
    # The snapshot with the change made.
    tree: str

    @functools.cached_property
    def differences(self) -> dict[str, Difference]:
        return self.trees.diff(self.snapshot, self.tree)

    @functools.cached_property
    def size(self) -> int:
        """The changed files' new size in bytes, found without reading them."""
        return self.trees.total_size(new for _, new in self.differences.values() if new)

    @functools.cached_property
    def files(self) -> list[FileChange]:
        return [
            FileChange(
                path,
                decode(self.trees.read(old)) if old else None,
                decode(self.trees.read(new)) if new else None,
                is_link=new is not None and not new.is_file,
            )
            for path, (old, new) in self.differences.items()
        ]

    def text_at(self, tree: str, path: str) -> str:
        """Returns a file's text in any tree, or nothing if it is not there."""
        entry = self.trees.entries(tree, [path]).get(path)
        return decode(self.trees.read(entry)) if entry and entry.is_file else ""

    def only(self, paths: Iterable[str], onto: str | None = None) -> str:
        """Returns the snapshot, or `onto`, with only those paths changed."""
        return self.trees.edited(onto or self.snapshot, {path: self.differences[path].new for path in paths})


def _lines(text: str | None) -> list[str]:
    return [line.rstrip() for line in (text or "").splitlines()]


def name_some(paths: Iterable[str], most: int = 12) -> str:
    names = [one_line(path) for path in paths]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
