"""A test that is offered as proof of a change."""

import re
from dataclasses import dataclass

from resolverd.fixes.syntax.tests import Test, tests_of
from resolverd.fixes.syntax.tree import parse

_PLACEHOLDER = re.compile(r"%[a-z#]|\$\{.*?\}|\$[\w.]+")


@dataclass(frozen=True)
class ProvingTest:
    path: str
    # As the parser or the runner names it: with or without its class, its suites and its case.
    name: str
    file_text: str
    is_new: bool


def definitions_of(proving: ProvingTest) -> list[Test]:
    """Returns the tests in its file that the name may mean."""
    tree = parse(proving.path, proving.file_text)
    tests = tests_of(tree) if tree else []
    name = proving.name.replace("::", ".")
    found = [test for test in tests if proving.name == test.qualified_name] or [
        test for test in tests if re.search(rf"(?:^|[. >#]){_pattern(test.name)}(?:$|[\[(/])", name, re.DOTALL)
    ]
    found = [test for test in found if test.qualified_name in name] or found
    longest = max((len(test.name) for test in found), default=0)
    return [test for test in found if len(test.name) == longest]


def _pattern(title: str) -> str:
    # The runner fills in the title of each case of a table.
    return ".*".join(map(re.escape, _PLACEHOLDER.split(title.replace("::", "."), maxsplit=3)))
