"""Makes the results that runners gave fit to store and compare: scrubbed, bounded, and each with an id of its own."""

import functools
import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from resolverd.fixes.checks.frameworks.base import CUT
from resolverd.fixes.checks.test_result import TestResult, TestResults

_MAX_NAME = 400
_MAX_CASES = 200
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_MAX_TEXT = 4000
# Once the failures of a run have used up the first, each further one gets only the second.
_MAX_ALL_TEXT = 1_000_000
_MAX_LATE_TEXT = 150


def by_id(tests: Iterable[TestResult], roots: Sequence[str], scrub: Callable[[str], str]) -> TestResults:
    root = re.compile(rf"(?:file://)?(?:{'|'.join(map(re.escape, roots))})(?:/|(?![\w.-]))")
    scrub = functools.cache(scrub)

    def clean(text: str, limit: int) -> str:
        # Scrubbed before it is cut, so that the cut cannot hide a secret from its pattern.
        whole = scrub(root.sub("", text[: limit * 4])) if text else ""
        return whole if len(whole) <= limit else whole[:limit] + CUT

    results: dict[str, TestResult] = {}
    seen: Counter[str] = Counter()
    room = _MAX_ALL_TEXT
    for test in tests:
        spelt = root.sub("", test.id)
        name = clean(spelt, _MAX_NAME)
        is_plain = name == spelt
        if not is_plain:
            name += f" [{hashlib.sha256(spelt.encode(errors='replace')).hexdigest()[:8]}]"
        unique = name
        while unique in results:
            seen[name] += 1
            unique = f"{name} #{seen[name] + 1}"
        # Scrubbing is the main cost of a large suite, and the parts of an id that had no secret have none.
        title, file, selector = (
            part if is_plain and part in spelt else clean(part, _MAX_NAME)
            for part in (test.name, test.file, test.selector)
        )
        if selector != test.selector:
            selector = os.path.commonprefix([selector, test.selector]) + CUT  # noqa: RUF071 (no path)
        limit = _MAX_TEXT if room > 0 else _MAX_LATE_TEXT
        error, trace = clean(test.error.strip(), limit), clean(test.trace.strip("\n"), limit)
        room -= len(error) + len(trace)
        cases = tuple(clean(_ADDRESS.sub("", case), _MAX_NAME) for case in test.failed_cases[:_MAX_CASES])
        test = replace(test, id=unique, name=title, file=file, selector=selector)
        results[unique] = replace(test, error=error, trace=trace, failed_cases=cases)
    return results
