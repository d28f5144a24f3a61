"""Gathers the doubts about a proven change that come from reading it, and from trying it without a part."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from resolverd.fixes.change import FileChange
from resolverd.fixes.cheating.signs import signs_of_cheating
from resolverd.fixes.guard.rules import doubts_in, is_unprotected
from resolverd.fixes.proof.proving_tests import proving_tests, source_of
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.syntax.definitions import Definition, functions_in, words_of_code
from resolverd.util.text import one_line

_MOST_RUNS = 3
# From this likeness up, two edits are the same fix made in two places.
_ALIKE = 0.6


def doubts_about(trial: Trial, evidence: Sequence[Evidence]) -> list[str]:
    files = [file for file in trial.change.files if not is_unprotected(file.path, trial.runner.settings)]
    tests = [test for each in evidence for test in proving_tests(trial, each)]
    signs = signs_of_cheating(files, tests, f"{trial.report.message}\n{trial.report.trace}")
    known = "\n".join([trial.report.message, trial.report.trace, *map(source_of, tests)])
    return [*doubts_in(trial.change.files, trial.parts.rules), *signs, *_unneeded(trial, evidence, known)]


@dataclass(frozen=True)
class _EditedFunction:
    file: FileChange
    old: Definition
    new: Definition
    # Its tokens, and those among them that are new.
    words: Sequence[str]
    added: Sequence[str]

    def is_linked_to(self, other: "_EditedFunction") -> bool:
        """Whether one calls the other, or they have the same name, or the same edit."""
        is_alike = difflib.SequenceMatcher(None, self.added[:500], other.added[:500]).ratio() >= _ALIKE
        return is_alike or self.new.name in other.words or other.new.name in self.words


def _unneeded(trial: Trial, evidence: Sequence[Evidence], known: str) -> Iterator[str]:
    """Finds an edited function that has nothing to do with the rest, and without which the proving tests still pass."""
    focus = {each.name: each.tests for each in evidence if each.tests}
    edited = [each for file in trial.parts.code for each in _edited_functions(file)] if focus else []
    apart = [
        each
        for each in edited
        if not re.search(rf"\b{re.escape(each.new.name)}\b", known)
        and not any(each.is_linked_to(other) for other in edited if other is not each)
    ]
    # The tests pass only with the change, so if it is all in one function they need that.
    for each in apart[:_MOST_RUNS] if len(edited) > 1 else ():
        path, text = each.file.path, trial.change.text_at(trial.change.tree, each.file.path)
        tree = trial.parts.with_text(path, text.replace(each.new.text, each.old.text, 1))
        results = trial.runner.run_at(tree, f"without its edit to {one_line(each.new.name)}", focus)
        if all(results[name].passes(tests) for name, tests in focus.items()):
            yield f"{one_line(path)} changes {one_line(each.new.name)}, which the proving test does not depend on"


def _edited_functions(file: FileChange) -> Iterator[_EditedFunction]:
    old = {each.qualified_name: each for each in functions_in(file.path, file.old or "")}
    for new in functions_in(file.path, file.new or ""):
        if (was := old.get(new.qualified_name)) and was.text != new.text:
            before, after = (words_of_code(file.path, each.text) for each in (was, new))
            edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
            if before != after:
                added = [word for kind, _, _, start, end in edits if kind != "equal" for word in after[start:end]]
                yield _EditedFunction(file, was, new, after, added)
