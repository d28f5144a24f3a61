"""Jest: one error for each failed test, and for each suite that could not run."""

import re

from resolverd.triage.model import Tally
from resolverd.triage.tools.base import END, Found, Kind, Line, Opening, Reader, Repeat, Sign, Tool, counts
from resolverd.triage.tools.js_failure import SCRIPT, Failure

_SUITE = re.compile(rf"(?<![^\s\]|])FAIL +(?:[^\s/\\]+ +(?=\S*[/\\]))?(?P<file>\S.*?{SCRIPT})(?: \(\d.*\))?$")
_TITLE = re.compile(r"\u25cf (?!Console$|Validation Warning|Deprecation)(.+)")
_CONSOLE = re.compile(r"(?<!\S)console\.(?:log|error|warn|info|debug)$")
_TALLY = r"(?<!\S)Tests: +(?:\d+ \w+, )*\d+ total$"


def _suite(opening: Opening) -> Reader:
    file, margin = opening.match.groupdict().get("file"), opening.line.indent
    failures: dict[str, Failure] = {}
    repeats: list[Failure] = []
    current, line = None, opening.line
    if file:
        line = yield
    else:  # An excerpt, without the suite's own line.
        margin -= 2
    while line is not END and not _ends_a_suite(line, margin):
        if line.text.startswith("\u25cf") and line.indent <= margin + 3:
            title = _TITLE.match(line.text)
            current = Failure(file, f"{file} > {title[1]}" if file else title[1]) if title else None
            if title and current and failures.setdefault(title[1], current) is not current:
                repeats.append(current)
        elif line.sign_of == "jest" and _CONSOLE.match(line.text):  # With --verbose, the next suite's comes first.
            current = None
        elif current:
            current.feed(line.text)
        line = yield
    found = [each.diagnostic("jest") for each in failures.values() if file or each.place]
    return [*found, *(Repeat(each.diagnostic("jest")) for each in repeats)]


def _ends_a_suite(line: Line, margin: int) -> bool:
    # Jest indents by two. One space is the padding of a coloured label.
    is_next = bool(line.sign_of) and not line.text.startswith("\u25cf") and not _CONSOLE.match(line.text)
    return line.indent <= margin + 1 and (is_next or line.text.startswith(("PASS ", "Test Suites:", "----")))


def _summary(opening: Opening) -> Reader:
    """It repeats what was printed above."""
    while (line := (yield)) is not END and not line.text.startswith("Test Suites:"):
        pass
    return []


def _printed(opening: Opening) -> Reader:
    """What a test printed is not a diagnostic, whatever it looks like."""
    while (line := (yield)) is not END and (not line.text or line.indent > opening.line.indent):
        pass
    return []


def _tally(opening: Opening) -> Found:
    found = counts(opening.match[0])
    # Jest says "2 of 5 total" of the suites when it has bailed out.
    stopped = bool(re.search(r"\d of \d+ total", next(opening.earlier(), END).text)) and "skipped" not in found
    return [Tally("jest", found.get("failed", 0) + found.get("passed", 0), stopped, found.get("failed", 0))]


TOOL = Tool(
    name="jest",
    kind=Kind.TESTS,
    signs=(
        Sign(["FAIL "], _SUITE.pattern, _suite),
        Sign(["\u25cf "], r"\u25cf (?:.+ \u203a .+|Test suite failed to run)$", _suite),
        Sign(["Summary of all failing tests"], r"Summary of all failing tests$", _summary),
        Sign([r"console\.\w{3,5}\n"], _CONSOLE.pattern, _printed),
        Sign(["Tests: "], _TALLY, _tally),
    ),
    front_page="https://jestjs.io/",
    check="npx jest --onlyFailures",
)
