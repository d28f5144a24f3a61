"""Finds the functions whose behaviour a change edits, and puts them back."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from resolverd.fixes.change import FileChange
from resolverd.fixes.syntax.definitions import Definition, functions_in, words_of_code

# From this likeness up, two edits are the same fix made in two places.
_ALIKE = 0.6


@dataclass(frozen=True)
class EditedFunction:
    path: str
    old: Definition
    new: Definition
    # Its tokens, and those among them that are new.
    words: Sequence[str]
    added: Sequence[str]

    def is_linked_to(self, other: "EditedFunction") -> bool:
        """Whether one calls the other, or they have the same name, or the same edit."""
        is_alike = difflib.SequenceMatcher(None, self.added[:500], other.added[:500]).ratio() >= _ALIKE
        return is_alike or self.new.name in other.words or other.new.name in self.words

    @property
    def edits_its_body(self) -> bool:
        """False if it only gains a decorator or an attribute, as when it is marked deprecated."""
        return not self.new.text.endswith(self.old.text[self.old.text.find(self.old.name) :])


def edited_functions(file: FileChange) -> Iterator[EditedFunction]:
    olds = functions_in(file.path, file.old or "")
    # A name may be defined several times, as by overloads or a property's setter.
    texts, by_name = {each.text for each in olds}, {each.qualified_name: each for each in olds}
    for new in functions_in(file.path, file.new or ""):
        if (old := by_name.get(new.qualified_name)) and new.text not in texts:
            before, after = (words_of_code(file.path, each.text) for each in (old, new))
            if before != after:
                edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
                added = [word for kind, _, _, start, end in edits if kind != "equal" for word in after[start:end]]
                yield EditedFunction(file.path, old, new, after, added)


def with_old_text(text: str, functions: Iterable[EditedFunction]) -> str:
    for each in functions:
        text = text.replace(each.new.text, each.old.text, 1)
    return text
