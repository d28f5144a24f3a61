"""Whether a test asks for less than it did. What it expects is left to the proof, which runs both versions."""

import re
from collections.abc import Iterable

from resolverd.fixes.guard.skips import skips_of
from resolverd.fixes.guard.successors import keeps_inputs
from resolverd.fixes.syntax.assertions import Assertion, Reach, assertions_of
from resolverd.fixes.syntax.languages import Kind
from resolverd.fixes.syntax.tests import Test
from resolverd.fixes.syntax.tree import Node
from resolverd.fixes.syntax.values import values_in, with_constants
from resolverd.fixes.syntax.words import code_of, words

_EXACT = re.compile(
    r"(?<![!=<>])==|\bis\b|(?<!Not)(?<!not)(?<!not\.)[eE]quals?\b|Equal\(|_eq!|[rR]aises|[tT]hrows?(?:Error|Async)?\((?!\))"
    r"|toBe(?:Null|Undefined)?\(|\.is\(|assertIs(?:None)?\(|Snapshot|toHaveLength|With\("
)
_LAX = re.compile(
    r"\bor\b|\|\||\.not\.to(?:Be|Equal|StrictEqual)\(|\bis not\b|expect\.any|\bANY\b|[rR]aises\((?:Base)?Exception\)"
)
# To say so outright asks no more than to assert the value itself.
_BOOLEAN = re.compile(r"(?:==|\bis|[(,]) ?(?:[tT]rue|[fF]alse)\)?$")
_CASE_SKIP = re.compile(r"marks=.*\b(?:skip|skipif|xfail)\b")


def weakening_of(old: Test, new: Test, added: Iterable[Test] = ()) -> str | None:
    """`added` are the file's new tests, to which some of its assertions may have moved."""
    name = f"the existing test {old.name}"
    before, after = assertions_of(old), assertions_of(new)
    if len(after) < len(before):
        lost = {words(each.node) for each in before} - {words(each.node) for each in after}
        moved = (each for test in added if not skips_of(test) for each in assertions_of(test))
        after += [each for each in moved if words(each.node) in lost]
    if len(skips_of(new)) > len(skips_of(old)):
        return f"may skip {name}"
    # A table of cases may take the place of several assertions.
    is_merged = len(after) < len(before) and _cases(new) > _cases(old) and count(after, Reach.ALWAYS) > 0
    if is_merged and keeps_inputs(old, [new]):
        return None
    if count(after, Reach.MAYBE) < count(before, Reach.MAYBE):
        return f"takes assertions from {name}"
    if count(after, Reach.ALWAYS) < count(before, Reach.ALWAYS):
        return f"lets {name} pass without some of its assertions"
    if sum(map(_is_exact, after)) < sum(map(_is_exact, before)) and _bounds(after) > _bounds(before):
        return f"loosens an assertion of {name}"
    if _cases(new) < _cases(old) and values_in(tables_of(old)) - values_in(with_constants(new.code)):
        return f"takes cases from {name}"
    skipped = [values for values in _skipped_cases(new) if values not in _skipped_cases(old)]
    if any(values and values in _rows(old) for values in skipped):
        return f"skips a case of {name}"
    return None


def count(assertions: Iterable[Assertion], at_least: Reach) -> int:
    return sum(each.reach >= at_least for each in assertions)


def tables_of(test: Test) -> list[Node]:
    """Returns the lists that it is run over, by its runner or by a loop of its own."""
    loops = [each.get("right", "value") or each.parts[0] for each in test.node.find(Kind.LOOP) if each.parts]
    given = [each for node in test.code for each in node.find(Kind.DECORATOR)]
    heads = [*given, *loops, *(test.code[:1] if test.node.kind is Kind.CALL else [])]
    found = [each for node in with_constants(heads) for each in node.find(Kind.COLLECTION)]
    return [each for each in found if not each.enclosing(Kind.COLLECTION)]


def _cases(test: Test) -> int:
    return sum(len(table.parts) for table in tables_of(test))


def _rows(test: Test) -> list[set[str | float]]:
    return [values_in([row]) for table in tables_of(test) for row in table.parts]


def _skipped_cases(test: Test) -> list[set[str | float]]:
    rows = [row for table in tables_of(test) for row in table.parts if _CASE_SKIP.search(code_of(row))]
    given = [row.get("arguments") or row for row in rows]
    return [values_in(part for part in each.parts if part.type != "keyword_argument") for each in given]


def _spelling(assertion: Assertion) -> str:
    return re.sub(r"""(["'`]).*?\1""", '""', " ".join(assertion.node.text.split()))


def _is_exact(assertion: Assertion) -> bool:
    text = _spelling(assertion)
    return bool(_EXACT.search(text)) and not _LAX.search(text) and not _BOOLEAN.search(text)


def _bounds(assertions: Iterable[Assertion]) -> int:
    """Counts those that many results would satisfy."""
    return sum(not _is_exact(each) and not _BOOLEAN.search(_spelling(each)) for each in assertions)
