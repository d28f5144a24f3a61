"""Reads, compares and makes git trees and blobs, without any working tree."""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resolverd.fixes.workspace.git import Git, GitError, nul_ended

SUBMODULE = 0o160000
_LONGEST_DIFF = 1 << 20


class Entry(NamedTuple):
    mode: int
    oid: str

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_blob(self) -> bool:
        return self.is_file or stat.S_ISLNK(self.mode)


class Difference(NamedTuple):
    old: Entry | None
    new: Entry | None


@dataclass(frozen=True)
class Trees:
    git: Git
    scratch: Path

    def diff(self, old: str, new: str) -> dict[str, Difference]:
        fields = self.git.paths("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all", old, new)
        differences = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = header[1:].split()
            differences[path] = Difference(_entry(old_mode, old_oid), _entry(new_mode, new_oid))
        return differences

    def entries(self, tree: str, paths: Iterable[str]) -> dict[str, Entry]:
        listed = (line.split("\t", 1) for line in self.git.paths("ls-tree", "-z", tree, "--", *paths))
        return {path: Entry(int(about.split()[0], 8), about.split()[2]) for about, path in listed}

    def edited(self, tree: str, changes: Mapping[str, Entry | None]) -> str:
        # Removals first, so that a file can take the place of a folder.
        lines = [f"0 {'0' * len(tree)}\t{path}" for path, entry in changes.items() if entry is None]
        lines += [f"{entry.mode:o} {entry.oid}\t{path}" for path, entry in changes.items() if entry]
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            git = self.git.using(GIT_INDEX_FILE=Path(folder, "index"))
            git("read-tree", tree)
            git("update-index", "-z", "--index-info", stdin=nul_ended(lines))
            return git.text("write-tree")

    def empty(self) -> str:
        return self.git.text("mktree")

    def read(self, entry: Entry) -> bytes:
        return self.git("cat-file", "blob", entry.oid)

    def write(self, data: bytes) -> str:
        return self.git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=data)

    def files_with(self, tree: str, words: Iterable[str]) -> list[str]:
        """Returns the tree's text files that hold one of the words."""
        wanted = [part for word in words if word for part in ("-e", word)]
        listed = self._grep("-l", "-F", "-w", *wanted, tree).split("\0")[:-1] if wanted else []
        return [path.removeprefix(f"{tree}:") for path in listed]

    def matches(self, tree: str, pattern: str) -> list[tuple[str, str]]:
        """Returns the path and the text of each match of whole words, in either case."""
        lines = (line.partition("\0") for line in self._grep("-o", "-i", "-w", "-E", "-e", pattern, tree).splitlines())
        return [(path.removeprefix(f"{tree}:"), text) for path, _, text in lines if text]

    def _grep(self, *arguments: str) -> str:
        try:
            return os.fsdecode(
                self.git("grep", "-z", "-I", "--no-color", "--no-line-number", "--no-column", *arguments)
            )
        except GitError:  # It exits 1 if nothing matches.
            return ""

    def total_size(self, entries: Iterable[Entry]) -> int:
        asked = "".join(f"{entry.oid}\n" for entry in entries).encode()
        return sum(map(int, self.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).split()))

    def are_whole(self, *names: str | None) -> bool:
        """Whether git has these trees or commits and all that is in them. What no branch holds, `git gc` may delete."""
        try:
            self.git("rev-list", "--quiet", "--objects", "--no-walk", *filter(None, names))
        except (GitError, OSError):
            return False
        return True

    def patch(self, old: str, new: str) -> bytes:
        return self.git("diff-tree", "-p", "--binary", "--full-index", "--no-renames", old, new)

    def readable_diff(self, old: str, new: str) -> str:
        whole = self.git("diff-tree", "-p", "--no-renames", old, new)
        # Unlike any line of a diff, the mark has no newline.
        return whole[:_LONGEST_DIFF].decode("utf-8", "replace") + ("\n[cut here]" if whole[_LONGEST_DIFF:] else "")

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        parents = ("-p", parent) if parent else ()
        return self.git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message.encode("utf-8", "replace"))

    def merge(self, change: Difference, current: Entry | None) -> Entry | None:
        """Returns what `current` becomes when the change is made to it. Raises ConflictError."""
        old, new = change
        if current in (old, new):
            return new
        if not (old and new and current and old.is_file and new.is_file and current.is_file):
            raise ConflictError
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            files = [Path(folder, name) for name in ("current", "old", "new")]
            for file, entry in zip(files, (current, old, new), strict=True):
                file.write_bytes(self.read(entry))
            try:
                merged = self.git("merge-file", "--stdout", *map(os.fspath, files))
            except GitError:
                raise ConflictError from None
        return Entry(current.mode if old.mode == new.mode else new.mode, self.write(merged))


class ConflictError(Exception):
    """Two changes to one file cannot both be kept."""


def _entry(mode: str, oid: str) -> Entry | None:
    return Entry(int(mode, 8), oid) if int(mode, 8) else None
