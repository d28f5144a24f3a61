"""Finds added source that knows the proving test's own inputs, or its answer."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from resolverd.fixes.cheating.comparisons import Comparison, comparisons_of, constant_of, results_of
from resolverd.fixes.cheating.edits import SourceEdit
from resolverd.fixes.syntax.inputs import is_asserted, literals_of, receiver_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test
from resolverd.fixes.syntax.tree import Node
from resolverd.fixes.syntax.values import Value, arguments_of, callee_of, last_name, name_of, values_in
from resolverd.fixes.syntax.words import names_called_in, names_in
from resolverd.util.text import one_line

# What honest code has to single out, whichever test prompts it.
_EDGE = re.compile(
    r"(?:\W|_|\\[a-z]|\\[xu][\da-f]+){0,4}|-?0|__\w+__|[-+]?(?:nan|inf|infinity)|null|none|nil|undefined|true|false"
    r"|constructor|prototype|localhost",
    re.IGNORECASE,
)
# A keyword, an option, a header or a type, as opposed to a piece of data.
_WORD = re.compile(r"\W{0,2}[A-Za-z_][\w./+:-]*\W{0,3}")
# Of clocks, calendars, ports and bytes. Small numbers and HTTP's codes are let through as well.
_LIMITS = {16, 23, 24, 28, 29, 30, 31, 32, 52, 53, 59, 60, 64, 80, 90, 99, 100, 127, 128, 180, 1000, 1024, 65535}
_CHOICES = (Kind.IF, Kind.CASE, Kind.HANDLER, Kind.LOOP, Kind.FUNCTION)


@dataclass(frozen=True)
class Literals:
    """Those of the proving tests. One in a table or a variable may be either an input or an answer."""

    inputs: set[Value]
    answers: set[Value]
    # The names of the functions that the tests call.
    called: set[str]


def literals_in_tests(tests: Sequence[Test]) -> Literals:
    found = [each for test in tests for each in literals_of(test)]
    return Literals(
        values_in(each for each in found if not is_asserted(each)),
        values_in(each for each in found if not receiver_of(each)),
        {name for test in tests for name in names_called_in(test.body)},
    )


def special_case(edit: SourceEdit, test: Literals) -> str | None:
    return next(itertools.chain(_branches(edit, test), _lookups(edit, test), _answers(edit, test)), None)


def _branches(edit: SourceEdit, test: Literals) -> Iterator[str]:
    # A comparison that is returned or combined decides as much as one in an `if`.
    bare = [each for each in edit.added(Kind.OPERATION) if each.parent and each.parent.kind is Kind.RETURN]
    branches = [*edit.added(Kind.IF, Kind.CASE), *bare]
    known = (
        [each for node in edit.old.root.find(Kind.IF, Kind.CASE) for each in comparisons_of(node)] if branches else []
    )
    for branch in branches:
        new = [each for each in comparisons_of(branch) if each.values and each not in known]
        results = results_of(branch) if new and branch not in bare else []
        answers = [each for each in results if _is_answer(each, test)]
        direct = [each for each in new if each.is_whole and _is_parameter(each.subject, branch, test)]
        given = [each for each in new if each.values <= test.inputs and each.is_whole]
        several = len({each.subject for each in given if each in direct}) > 1
        for comparison in new:
            if values := _singled_out(comparison, known, edit, test):
                is_data = any(map(_is_data, values)) or (comparison.is_compound and comparison.values <= test.inputs)
                is_arbitrary = any(_is_arbitrary(each, comparison, comparison in direct) for each in values)
                if is_data or is_arbitrary or answers or (results and (several or comparison in direct)):
                    yield f"branches on the test's own {_show(values)}"
            elif any(_is_particular(each, edit) for each in answers) and _fits_an_input(comparison, test):
                yield f"returns the test's expected {_show(values_in(answers))}"


def _is_arbitrary(value: Value, comparison: Comparison, is_parameter: bool) -> bool:
    """Whether a rule would hardly name the number: one item of the data, or an argument that marks no limit."""
    if isinstance(value, str) or not comparison.is_whole:
        return False
    is_limit = abs(value) <= 13 or 200 <= value < 600 or value in _LIMITS
    return (is_parameter and not is_limit) or (bool(re.search(r"\[-?\d+\]$", comparison.subject)) and abs(value) > 2)


def _singled_out(comparison: Comparison, known: Sequence[Comparison], edit: SourceEdit, test: Literals) -> set[Value]:
    """Returns the test's inputs that it compares with, but for edge cases and one more of several keywords."""
    values = {each for each in comparison.values if not _is_edge(each) and _is_input(each, test)}
    if comparison.is_compound and len(comparison.values) > 1 and comparison.values <= test.inputs:
        return set(comparison.values)
    others = {value for each in known if each.subject == comparison.subject for value in each.values}
    alongside = set() if comparison.is_compound else comparison.values - test.inputs - values
    shapes = {_shape(each) for each in others if not _is_edge(each)} | {_shape(each) for each in alongside} - {"data"}
    is_familiar = [each for each in values if isinstance(each, str) and each in edit.old_values]
    return {each for each in values if _shape(each) not in shapes and each not in is_familiar}


def _lookups(edit: SourceEdit, test: Literals) -> Iterator[str]:
    for table in edit.added(Kind.COLLECTION):
        rows = [each.inner.parts for each in table.parts if each.inner.kind in (Kind.PAIR, Kind.COLLECTION)]
        entries = [(_keys(row[0]), row[1]) for row in rows if len(row) == 2]
        own = [
            keys
            for keys, value in entries
            if keys and all(_is_input(each, test) for each in keys) and not all(map(_is_edge, keys))
            if not keys <= edit.old_values or len(keys) > 1
            if (answer := constant_of(value)) and (_is_answer(answer, test) or any(map(_is_data, keys)))
        ]
        if own and len(own) * 2 > len(entries):
            yield f"looks up the test's own {_show(own[0])}"
    for call in edit.added(Kind.CALL):
        values = values_in(arguments_of(call)[:1]) - edit.old_values
        is_replaced = re.fullmatch("replace(?:All)?|sub", last_name(callee_of(call)))
        is_whole = any(_is_data(each) and each in test.inputs for each in values)
        gives_answer = any(_is_part_of(each, test.answers) for each in values_in(arguments_of(call)[1:2]))
        if is_replaced and (is_whole or (gives_answer and any(_is_part_of(each, test.inputs) for each in values))):
            yield f"replaces the test's own {_show(values)}"


def _answers(edit: SourceEdit, test: Literals) -> Iterator[str]:
    """Finds a function that worked its result out, and now returns the expected one whatever it is given."""
    for function in edit.added(Kind.FUNCTION):
        name, body = name_of(function), function.get("body")
        before = [each for each in edit.old.root.find(Kind.FUNCTION) if name and name_of(each) == name]
        if not (before and body) or any(_fixed_result(each) for each in before):
            continue
        if (result := _fixed_result(function)) and _is_answer(result, test):
            yield f"returns the test's expected {_show(values_in([result]))}"


def _fixed_result(function: Node) -> Node | None:
    body = function.get("body")
    if not body or body.kind is not Kind.BLOCK:
        return constant_of(body) if body else None
    returns = body.find(Kind.RETURN)
    if not returns:
        return constant_of(body.parts[-1]) if body.parts and function.tree.language.name == "rust" else None
    is_sure = returns[0].parts and not any(body.holds(each) for each in returns[0].ancestors(*_CHOICES))
    return constant_of(returns[0].parts[0]) if is_sure else None


def _keys(key: Node) -> set[Value]:
    return values_in([constant]) if (constant := constant_of(key)) else set()


def _is_parameter(subject: str, branch: Node, test: Literals) -> bool:
    function = branch.enclosing(Kind.FUNCTION)
    parameters = function.get("parameters", "parameter") if function else None
    return bool(function and parameters and name_of(function) in test.called and subject in names_in(parameters))


def _is_input(value: Value, test: Literals) -> bool:
    # The code may have trimmed the input, or changed its case, by then.
    if value in test.inputs or (_is_data(value) and _is_part_of(value, test.inputs)):
        return True
    # Several arguments, or a list, may have been turned into one string.
    parts = re.findall(r"-?[\w.]+", value) if isinstance(value, str) and re.search("[,|]", value) else []
    spelled = {_show([each]).strip("'") for each in test.inputs}
    return len(parts) > 1 and spelled.issuperset(parts)


def _is_part_of(value: Value, texts: Iterable[Value]) -> bool:
    """Whether it has enough letters or digits to be particular, and lies within one of the texts."""
    is_long = isinstance(value, str) and len(re.findall(r"\w", value)) > 3
    return is_long and any(isinstance(text, str) and str(value).lower() in text.lower() for text in texts)


def _is_answer(constant: Node, test: Literals) -> bool:
    values = values_in([constant])
    return values <= test.answers and not all(map(_is_edge, values))


def _is_particular(answer: Node, edit: SourceEdit) -> bool:
    return any(_shape(each) != "word" and not _is_edge(each) for each in values_in([answer]) - edit.old_values)


def _fits_an_input(comparison: Comparison, test: Literals) -> bool:
    """Whether it goes by a part of an input, or by its length."""
    texts = [each for each in test.inputs if isinstance(each, str)]
    if comparison.is_whole:
        is_length = re.search(r"\blen", comparison.subject)
        return bool(is_length) and any(len(text) in comparison.values and len(text) > 1 for text in texts)
    return any(isinstance(value, str) and value in text for value in comparison.values for text in texts)


def _is_edge(value: Value) -> bool:
    return bool(_EDGE.fullmatch(value)) if isinstance(value, str) else value in (0, 1, -1)


def _shape(value: Value) -> str:
    if not isinstance(value, str):
        return "number"
    return "word" if len(value) < 3 or _WORD.fullmatch(value) or _is_edge(value) else "data"


def _is_data(value: Value) -> bool:
    return _shape(value) == "data"


def _show(values: Iterable[Value]) -> str:
    return one_line(", ".join(sorted(repr(each).removesuffix(".0") for each in values)), 60)
