"""Tells a change's tests from its code, and makes the trees that have one without the other."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resolverd.fixes.change import Change, FileChange, is_test_file, is_test_module
from resolverd.fixes.guard.rules import GuardRules, configures_checks, is_unprotected
from resolverd.fixes.proof.edited_functions import EditedFunction, edited_functions, with_old_text
from resolverd.fixes.syntax.inline_tests import has_inline_tests, with_tests_of
from resolverd.fixes.workspace.trees import Entry


@dataclass(frozen=True)
class Parts:
    change: Change
    rules: GuardRules

    @functools.cached_property
    def tests(self) -> list[FileChange]:
        """The test files, and the source files whose inline tests are changed."""
        return [file for file in self.change.files if is_test_file(file.path) or _inline_tests_only(file) != file.old]

    @functools.cached_property
    def config(self) -> list[FileChange]:
        """The files that launch or configure a check."""
        return [file for file in self.change.files if configures_checks(file, self.rules)]

    @functools.cached_property
    def code(self) -> list[FileChange]:
        """The other files. Those that have inline tests are given with those as they were."""
        others = (file for file in self.change.files if not is_test_file(file.path) and file not in self.config)
        files = (FileChange(file.path, file.old, _code_only(file), file.is_link) for file in others)
        return [file for file in files if file.new != file.old or self._file(file.path) not in self.tests]

    @functools.cached_property
    def functions(self) -> list[EditedFunction]:
        return [each for file in self.code for each in edited_functions(file)]

    @functools.cached_property
    def guarded_tests(self) -> list[FileChange]:
        """The edits that could change what the old tests ask. A new fixture cannot, and may be just what they lack."""
        return [
            file
            for file in self.tests
            if (file.old is not None or is_test_module(file.path) or file.path.endswith(("__init__.py", "conftest.py")))
            and not is_unprotected(file.path, self.rules.settings)
        ]

    def tests_on_old_code(self, onto: str | None = None) -> str:
        """Returns the snapshot, or `onto`, with the change's tests and nothing else of it."""
        change, tree = self.change, onto or self.change.snapshot
        inline = [file for file in self.tests if not is_test_file(file.path)]
        texts = {
            file.path: with_tests_of(file.path, change.text_at(tree, file.path), file.new or "") for file in inline
        }
        return self._with_texts(change.only((file.path for file in self.tests if file not in inline), tree), texts)

    def without_its_tests(self) -> str:
        """Returns the change's tree with the tests and their config as they were."""
        inline = {file.path: _code_only(file) for file in self.guarded_tests if not is_test_file(file.path)}
        left_out = {file.path for file in (*self.guarded_tests, *self.config)} - inline.keys()
        texts = {path: text for path, text in inline.items() if text is not None}
        return self._with_texts(self.change.only(self.change.differences.keys() - left_out), texts)

    def without_its_config(self) -> str:
        return self.change.only(self.change.differences.keys() - {file.path for file in self.config})

    def without(self, functions: Sequence[EditedFunction]) -> str:
        """Returns the change's tree with those functions as they were."""
        texts = {
            path: with_old_text(self._file(path).new or "", (each for each in functions if each.path == path))
            for path in {each.path for each in functions}
        }
        return self._with_texts(self.change.tree, texts)

    def _file(self, path: str) -> FileChange:
        return next(file for file in self.change.files if file.path == path)

    def _with_texts(self, tree: str, texts: Mapping[str, str]) -> str:
        trees, edits = self.change.trees, {}
        for path, text in texts.items():
            old, new = self.change.differences[path]
            if entry := new or old:
                edits[path] = Entry(entry.mode, trees.write(text.encode("utf-8", "replace")))
        return trees.edited(tree, edits) if edits else tree


def _inline_tests_only(file: FileChange) -> str | None:
    """Returns the old text with the new inline tests."""
    if file.old is None or file.new is None or not any(has_inline_tests(file.path, t) for t in (file.old, file.new)):
        return file.old
    return with_tests_of(file.path, file.old, file.new)


def _code_only(file: FileChange) -> str | None:
    """Returns the new text with the old inline tests."""
    if file.old is None or file.new is None or _inline_tests_only(file) == file.old:
        return file.new
    return with_tests_of(file.path, file.new, file.old)
