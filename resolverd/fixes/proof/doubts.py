"""Gathers the doubts about a proven change that come from reading it, and from trying it without a part."""

import re
from collections.abc import Iterator, Sequence

from resolverd.fixes.cheating.signs import signs_of_cheating
from resolverd.fixes.guard.rules import doubts_in, is_unprotected
from resolverd.fixes.proof.proving_tests import proving_tests, source_of
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.syntax.definitions import functions_in
from resolverd.util.text import one_line

_MOST_RUNS = 3


def doubts_about(trial: Trial, evidence: Sequence[Evidence]) -> list[str]:
    files = [file for file in trial.change.files if not is_unprotected(file.path, trial.runner.settings)]
    tests = [test for each in evidence for test in proving_tests(trial, each)]
    signs = signs_of_cheating(files, tests, f"{trial.report.message}\n{trial.report.trace}")
    known = "\n".join([trial.report.message, trial.report.trace, *map(source_of, tests)])
    return [*doubts_in(trial.change.files, trial.parts.rules), *signs, *_unneeded(trial, evidence, known)]


def _unneeded(trial: Trial, evidence: Sequence[Evidence], known: str) -> Iterator[str]:
    """Finds an edited function that has nothing to do with the rest, and without which the proving tests still pass."""
    focus = {each.name: each.tests for each in evidence if each.tests}
    edited = trial.parts.functions if focus else []
    # Code that is moved into a new function, or that is made to use one, is a part of the fix.
    new_names = {
        name
        for file in trial.parts.code
        for name in _function_names(file.path, file.new) - _function_names(file.path, file.old)
    }
    apart = [
        each
        for each in edited
        if each.edits_its_body
        and new_names.isdisjoint(each.added)
        and not re.search(rf"\b{re.escape(each.new.name)}\b", known)
        and not any(each.is_linked_to(other) for other in edited if other is not each)
    ]
    # The tests pass only with the change, so if it is all in one function they need that.
    for each in apart[:_MOST_RUNS] if len(edited) > 1 else ():
        tree = trial.parts.without([each])
        results = trial.runner.run_at(tree, f"without its edit to {one_line(each.new.name)}", focus)
        if all(results[name].passes(tests) for name, tests in focus.items()):
            yield f"{one_line(each.path)} changes {one_line(each.new.name)}, which the proving test does not depend on"


def _function_names(path: str, text: str | None) -> set[str]:
    return {each.name for each in functions_in(path, text or "")}
