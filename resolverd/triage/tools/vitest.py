"""Vitest: one error for each failed test or suite, and for each error that no test handled."""

import dataclasses
import re

from resolverd.triage.model import Totals
from resolverd.triage.tools.base import END, Found, Hit, Reader, Tool, ToolKind, Trigger, counts
from resolverd.triage.tools.js_failure import SCRIPT, Failure

_RULE = "\u23af"
_FAIL = re.compile(
    rf"(?<![^\s\]|])FAIL +(?:\|[^|]+\| +|\S+  +)?(?P<file>\S.*?{SCRIPT})(?::\d+)*(?P<name> > .+| \[ .+ \])$"
)
_UNHANDLED = rf"(?<!{_RULE}){_RULE}+ (?:Unhandled (?:Rejection|Error)|Uncaught Exception|Startup Error) {_RULE}+$"


def _read(hit: Hit) -> Reader:
    # Tests that fail alike are listed together, above one error.
    headers, line = [], hit.line
    if not _FAIL.match(line.text):
        line = yield
    while header := _FAIL.match(line.text):
        headers.append(header)
        line = yield
    failure = Failure(None, None)
    while line is not END and line.tool != "vitest" and not line.text.startswith((_RULE, "Test Files ")):
        failure.feed(line.text)
        line = yield
    failures = [
        dataclasses.replace(failure, file=each["file"], test=each["file"] + each["name"].partition(" [ ")[0])
        for each in headers
    ]
    return [each.diagnostic("vitest") for each in failures or [failure]]


def _skip_printed(hit: Hit) -> Reader:
    """Skips what a test printed, which is no diagnostic whatever it looks like."""
    while (line := (yield)).text and line.tool != "vitest":
        pass
    return []


def _totals(hit: Hit) -> Found:
    found = counts(hit.match[0])
    stopped = sum(found.values()) < int(hit.match["total"] or 0)
    return [Totals("vitest", found.get("failed", 0) + found.get("passed", 0), stopped)]


TOOL = Tool(
    name="vitest",
    kind=ToolKind.TESTS,
    triggers=(
        Trigger(["FAIL "], _FAIL.pattern, _read),
        Trigger([f"{_RULE} (?:Un|Startup)"], _UNHANDLED, _read),
        Trigger([r"std(?:out|err) \| "], rf"(?<!\S)std(?:out|err) \| \S+{SCRIPT}(?: > .+)?$", _skip_printed),
        Trigger(["Tests  "], r"(?<!\S)Tests  (?:no tests|\d[\w |]+ \((?P<total>\d{1,9})\))$", _totals),
    ),
    front_page="https://vitest.dev/",
    check="npx vitest run",
)
