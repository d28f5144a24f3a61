"""Jest: one error for each failed test, and for each suite that could not run."""

import re

from resolverd.triage.model import Totals
from resolverd.triage.tools.base import END, Found, Hit, Line, Reader, Repeat, Tool, ToolKind, Trigger, counts
from resolverd.triage.tools.js_failure import SCRIPT, Failure

_SUITE = re.compile(rf"(?<![^\s\]|])FAIL +(?:[^\s/\\]+ +(?=\S*[/\\]))?(?P<file>\S.*?{SCRIPT})(?: \(\d.*\))?$")
_TITLE = re.compile(r"\u25cf (?!Console$|Validation Warning|Deprecation)(.+)")
_CONSOLE = re.compile(r"(?<!\S)console\.(?:log|error|warn|info|debug)$")
_TOTALS = r"(?<!\S)Tests: +(?:\d+ \w+, )*\d+ total$"


def _suite(hit: Hit) -> Reader:
    file, margin = hit.match.groupdict().get("file"), hit.line.indent
    failures: dict[str, Failure] = {}
    repeats: list[Failure] = []
    current, line = None, hit.line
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
        elif line.tool == "jest" and _CONSOLE.match(line.text):  # With --verbose, the next suite's comes first.
            current = None
        elif current:
            current.feed(line.text)
        line = yield
    found = [each.diagnostic("jest") for each in failures.values() if file or each.place]
    return [*found, *(Repeat(each.diagnostic("jest")) for each in repeats)]


def _ends_a_suite(line: Line, margin: int) -> bool:
    # Jest indents by two. One space is the padding of a coloured label.
    is_next = bool(line.tool) and not line.text.startswith("\u25cf") and not _CONSOLE.match(line.text)
    return line.indent <= margin + 1 and (is_next or line.text.startswith(("PASS ", "Test Suites:", "----")))


def _skip_summary(hit: Hit) -> Reader:
    """Skips the summary, which repeats the failures above it."""
    while (line := (yield)) is not END and not line.text.startswith("Test Suites:"):
        pass
    return []


def _skip_printed(hit: Hit) -> Reader:
    """Skips what a test printed, which is no diagnostic whatever it looks like."""
    while (line := (yield)) is not END and (not line.text or line.indent > hit.line.indent):
        pass
    return []


def _totals(hit: Hit) -> Found:
    found = counts(hit.match[0])
    # Jest says "2 of 5 total" of the suites when it has bailed out.
    stopped = bool(re.search(r"\d of \d+ total", hit.text_above)) and "skipped" not in found
    return [Totals("jest", found.get("failed", 0) + found.get("passed", 0), stopped, found.get("failed", 0))]


TOOL = Tool(
    name="jest",
    kind=ToolKind.TESTS,
    triggers=(
        Trigger(["FAIL "], _SUITE.pattern, _suite),
        Trigger(["\u25cf "], r"\u25cf (?:.+ \u203a .+|Test suite failed to run)$", _suite),
        Trigger(["Summary of all failing tests"], r"Summary of all failing tests$", _skip_summary),
        Trigger([r"console\.\w{3,5}\n"], _CONSOLE.pattern, _skip_printed),
        Trigger(["Tests: "], _TOTALS, _totals),
    ),
    front_page="https://jestjs.io/",
    check="npx jest --onlyFailures",
)
