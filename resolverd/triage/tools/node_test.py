"""`node --test`, in TAP and in the spec layout."""

import dataclasses
import itertools
import re
from collections.abc import Iterable

from resolverd.triage.general import reading
from resolverd.triage.model import Diagnostic, Totals
from resolverd.triage.tools.base import END, Found, Hit, Line, Reader, Tool, ToolKind, Trigger
from resolverd.triage.tools.js_failure import Failure

_FIELD = re.compile(r"""(\w+):(?: (['"]?)(.*)\2)?$""")
_RESULT = re.compile("[\u2714\u2716\u25b6] ")
_PLACE = r"(?P<file>.+):\d+:\d+"


def _tap(hit: Hit) -> Reader:
    if (yield).text != "---":
        return []
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    while (line := (yield)).indent > hit.line.indent or (not line.text and line is not END):
        if line.indent == hit.line.indent + 2 and (field := _FIELD.match(line.text)):
            values = fields[field[1]] = [] if field[3] in (None, "|-") else [field[3]]
        elif len(values) < 30 and line.text != "...":
            values.append(line.text)
    place = re.match(_PLACE, "".join(fields.get("location", [])))
    if not place or fields.get("failureType") == ["subtestsFailed"]:
        return []
    failure, error = Failure(place["file"], hit.match["name"]), fields.get("error") or [""]
    if "exitCode" in fields:
        return [_crash(failure, itertools.takewhile(lambda line: line.text.startswith("#"), hit.earlier()))]
    headline = ": ".join([*fields.get("name", []), error[0]])
    for text in (headline, *error[1:], *map("at {}".format, fields.get("stack", []))):
        failure.feed(text)
    return [failure.diagnostic("node")]


def _crash(failure: Failure, output: Iterable[Line]) -> Diagnostic:
    """The error of a test file whose process died, which only its output has. That is given last line first."""
    errors = reading.read([line.text for line in output][::-1], (), has_failed=True).errors
    error = errors[0] if errors else Diagnostic("node", "test failed")
    return dataclasses.replace(error, tool="node", test=failure.test, file=error.file or failure.file)


def _spec(hit: Hit) -> Reader:
    if not (title := re.match(r"\u2716 (.+?)(?: \([\d.]+ms\))?$", (yield).text)):
        return []
    failure = Failure(hit.match["file"], title[1])
    while (line := (yield)).indent > hit.line.indent or (not line.text and line is not END):
        failure.feed(line.text.removesuffix(" {"))
    if failure.lines == ["'test failed'"]:
        # The output stands above the first listing of the file.
        above = itertools.dropwhile(lambda line: line.text != title[0], hit.earlier())
        output = itertools.takewhile(lambda line: not _RESULT.match(line.text), itertools.islice(above, 1, None))
        return [_crash(failure, output)]
    return [failure.diagnostic("node")]


def _totals(hit: Hit) -> Found:
    passed = re.search(r"pass (\d{1,9})$", hit.text_above)
    return [Totals("node", int(passed[1]) + int(hit.match[1]))] if passed else []


TOOL = Tool(
    name="node",
    kind=ToolKind.TESTS,
    triggers=(
        Trigger([r"not ok \d"], r"(?<!\S)not ok \d+ - (?P<name>(?!.* # TODO).+)", _tap),
        Trigger(["test at "], rf"(?<!\S)test at {_PLACE}$", _spec),
        Trigger([r"fail \d"], r"(?<!\S)[#\u2139] fail (\d{1,9})$", _totals),
    ),
    front_page="https://nodejs.org/api/test.html",
    check="node --test",
)
