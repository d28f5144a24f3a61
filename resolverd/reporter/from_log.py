"""A draft made from a command's output, through triage."""

import os
import re
from pathlib import Path
from typing import IO

from resolverd.errors import UsageError
from resolverd.redact import redact
from resolverd.reporter.models import Draft
from resolverd.triage.analyse import Analysis, LogStatus, analyse
from resolverd.triage.parse import parse
from resolverd.triage.source import BinaryError, read_pieces
from resolverd.triage.summary import describe, summarise
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind
from resolverd.util.text import one_line, printable

# Output up to this long goes into the trace whole. Recipes know a fault by the tool's own words.
_SHORT, _KEPT_END = 4500, 2500
_EXCEPTION = re.compile(r"^\s*(?:Uncaught )?[\w.]*(?:Error|Exception)\b(?: \[\w+\])?: .+", re.MULTILINE)
_COMPLAINT = re.compile(
    r"^(?!\s*(?:at |npm (?:error|ERR!) (?:code|path|command|A complete|Lifecycle)|> )).*"
    r"(?i:error|fatal|not found|denied|no such|cannot|can't|failed|missing).*",
    re.MULTILINE,
)


def draft_from_log(stream: IO[bytes], cwd: Path, if_silent: str | None = None) -> Draft:
    """A draft of the log's root cause. `if_silent` is the message for a command that failed without saying why."""
    end = ""

    def remember_end(piece: str) -> str:
        nonlocal end
        end = (end + piece)[-2 * _SHORT :]
        return piece

    try:
        analysis = analyse(parse(map(remember_end, read_pieces(stream)), os.path.realpath(cwd), str(cwd)))
    except BinaryError:
        analysis, end = Analysis(LogStatus.BINARY, (), (), 0, False, ()), ""
    if analysis.status in (LogStatus.CLEAN, LogStatus.EMPTY, LogStatus.BINARY) and if_silent is None:
        raise UsageError(
            f"the log is {analysis.status}, so there is no error to report; give --message, or another log"
        )
    if not analysis.errors and analysis.status is not LogStatus.WARNINGS:
        # The first line of a longer end may begin inside a secret.
        whole = end.partition("\n")[2] if len(end) == 2 * _SHORT else end
        # Redacted first, since the line that is chosen may hold a secret whose name is on the line above.
        message = _likeliest_error_line(redact(printable(whole)))
        return Draft(message=message or if_silent or "The command failed.", trace=whole)
    top = analysis.groups[0]
    trace = end if len(end) <= _SHORT else f"{summarise(analysis)}\n\n{end[-_KEPT_END:].partition(chr(10))[2]}"
    return Draft(
        message=describe(top.first),
        trace=trace,
        category="test" if TOOLS[top.first.tool].kind is ToolKind.TESTS else "build",
        severity="low" if not analysis.errors else "medium" if top.rank == "medium" else "high",
        files=[file for group in analysis.groups[:30] for file in group.files[:30]],
    )


def _likeliest_error_line(output: str) -> str:
    output = "\n".join(line[:2000] for line in output.splitlines())
    if raised := _EXCEPTION.findall(output):
        return one_line(raised[-1 if "most recent call last" in output else 0], 1000)
    complaint = _COMPLAINT.search(output)
    return one_line(complaint[0] if complaint else output.strip().rpartition("\n")[2], 1000)
