"""A draft made from a command's output, through triage."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from resolverd.errors import UsageError
from resolverd.redact import redact
from resolverd.reporter.models import Draft
from resolverd.triage.analyse import Analysis, LogStatus, analyse
from resolverd.triage.general.reading import last_words
from resolverd.triage.general.wording import is_footer
from resolverd.triage.model import Parsed
from resolverd.triage.parse import parse
from resolverd.triage.source import BinaryError, plain, read_pieces
from resolverd.triage.summary import describe, summarise
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind
from resolverd.util.text import one_line, printable

# Output up to this long goes into the trace whole. Recipes know a fault by the tool's own words.
_SHORT, _KEPT_END, _KEPT_ERROR = 4500, 2500, 1000
_LONGEST_MESSAGE = 1000


def draft_from_log(stream: IO[bytes], cwd: Path, if_silent: str | None = None) -> Draft:
    """A draft of the log's root cause. `if_silent` is the message for a command that failed without saying why."""
    end = ""

    def remember_end(piece: str) -> str:
        nonlocal end
        end = (end + piece)[-2 * _SHORT :]
        return piece

    try:
        parsed = parse(map(remember_end, read_pieces(stream)), os.path.realpath(cwd), str(cwd))
        analysis = analyse(parsed, has_failed=if_silent is not None)
    except BinaryError:
        parsed, analysis, end = Parsed((), (), 0, ()), Analysis(LogStatus.BINARY, (), (), 0, False, ()), ""
    if not analysis.errors and not analysis.sign and if_silent is None:
        state = "shows no sign of failure"
        state = f"is {analysis.status}" if analysis.status in (LogStatus.EMPTY, LogStatus.BINARY) else state
        raise UsageError(f"the log {state}, so there is no error to report; give --message, or another log")
    files = [file for group in analysis.groups[:30] for file in group.files[:30]]
    if not analysis.errors:
        # A warning's own lines, such as the source that it quotes, would pass for the last words.
        is_telling = analysis.sign and not is_footer(analysis.sign)
        last = None if is_telling or analysis.diagnostics else _last_words(end)
        # A footer says less than a sentence does, and more than a word of progress.
        said = last if last and (not analysis.sign or len(last.split()) > 3) else analysis.sign
        message = one_line(said or "", _LONGEST_MESSAGE) or if_silent or "The command failed."
        trace = _trace(end, analysis.sign or "", parsed.passages, summarise(analysis) if analysis.diagnostics else "")
        return Draft(message=message, trace=trace, category="build" if analysis.diagnostics else None, files=files)
    top = analysis.groups[0]
    if analysis.is_general:
        # A crash may be a fault of any category, so that is left to be inferred from its words.
        category = "test" if top.first.test else "build" if parsed.diagnostics else None
        trace = _trace(end, top.first.headline, parsed.passages)
        return Draft(message=describe(top.first, _LONGEST_MESSAGE), trace=trace, category=category, files=files)
    return Draft(
        message=describe(top.first),
        trace=_trace(end, top.first.headline, parsed.passages, summarise(analysis)),
        category="test" if TOOLS[top.first.tool].kind is ToolKind.TESTS else "build",
        severity="medium" if top.rank == "medium" else "high",
        files=files,
    )


def _last_words(end: str) -> str | None:
    # Redacted first, since the line that is chosen may hold a secret whose name is on the line above.
    lines = redact(printable(plain(_last_lines(end, 2 * _SHORT - 1)))).splitlines()
    return last_words([line[:_LONGEST_MESSAGE] for line in lines if not is_footer(line.strip())])


def _trace(end: str, error: str, passages: Sequence[str], summary: str = "") -> str:
    """The end of the output, after the summary and the error's own lines if the output is too long to keep whole."""
    if len(end) <= _SHORT:
        return end
    last = _last_lines(end, _KEPT_END if summary else _SHORT - _KEPT_ERROR)
    # A message may be joined from several lines, so it is looked for by ever less of its start.
    starts = (error[:length] for length in (200, 40, 20) if error)
    at = next((at for start in starts for at, line in enumerate(passages) if start in line), None)
    if at is None or passages[at] in plain(last):
        return "\n\n".join(filter(None, [summary, last]))
    following = "\n".join(passages[at + 1 : at + 12]) + "\n"
    own = f"{passages[at]}\n{following[: max(_KEPT_ERROR - len(passages[at]), 0)].rpartition(chr(10))[0]}"
    return "\n\n".join(filter(None, [own.rstrip(), summary, last]))


def _last_lines(text: str, most: int) -> str:
    """The whole lines among the last characters. A part of a line may begin inside a secret."""
    return text if len(text) <= most else text[-most:].partition("\n")[2]
