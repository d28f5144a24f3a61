"""An edit to a source file, as the nodes that it adds."""

import functools
from collections import Counter
from dataclasses import dataclass

from resolverd.fixes.change import FileChange, is_test_file
from resolverd.fixes.syntax.inline_tests import with_tests_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tree import Node, Tree, parse
from resolverd.fixes.syntax.values import Value, values_in
from resolverd.fixes.syntax.words import words


@dataclass(frozen=True)
class SourceEdit:
    path: str
    # Both without inline tests.
    old: Tree
    new: Tree

    def added(self, *kinds: Kind) -> list[Node]:
        """Returns the nodes of those kinds that the old text lacks. One that was only moved is not added."""
        old, new = self.old.root.find(*kinds), self.new.root.find(*kinds)
        before, after = Counter(each.text for each in old), Counter(each.text for each in new)
        gone = Counter(words(each) for each in old if before[each.text] > after[each.text])
        return [each for each in new if after[each.text] > before[each.text] and not gone[words(each)]]

    @functools.cached_property
    def old_values(self) -> set[Value]:
        return values_in([self.old.root])


def source_edit(file: FileChange) -> SourceEdit | None:
    """Returns None for a test file, a deleted file, or one in an unknown language."""
    if is_test_file(file.path) or file.new is None or file.is_link:
        return None
    old, new = (parse(file.path, with_tests_of(file.path, text or "", "")) for text in (file.old, file.new))
    return SourceEdit(file.path, old, new) if old and new else None
