"""Chooses the errors of a log from all its rows that speak of failure."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.triage.general.blocks import blocks_of
from resolverd.triage.general.headings import Heading, Weight
from resolverd.triage.general.rows import Row, rows_of
from resolverd.triage.general.wording import is_aside, is_success
from resolverd.triage.model import UNKNOWN_TOOL, Diagnostic
from resolverd.triage.paths import normal, relative

# A verdict may be followed by timings and the like.
_CLOSING_ROWS = 6
_SCRIPT = re.compile(
    r"(?<!\S)> (?:[@\w][\w./-]*+@\S*+ [\w:.-]++(?: /.*)?|(?:pre|post)?(?:build|test|lint|start|dev)[\w:-]*+)$"
)


@dataclass(frozen=True, slots=True)
class Reading:
    errors: Sequence[Diagnostic] = ()
    # The errors call themselves so, and do not merely sound like it.
    is_firm: bool = False
    # Where there are no errors, the likeliest of the lines that speak of failure.
    sign: str | None = None
    # It ends in a verdict of success, so its errors were handled, or were printed by tests that passed.
    has_passed: bool = False


def read(lines: Sequence[str], roots: Sequence[str], *, has_failed: bool = False) -> Reading:
    """Reads the lines. `has_failed` says that the run is known to have failed, however they end."""
    rows = rows_of(_without_scripts(lines))
    blocks = list(blocks_of(rows))
    closing = [at for at, row in enumerate(rows) if row.text][-_CLOSING_ROWS:]
    verdict = next((at for at in reversed(closing) if is_success(rows[at].text)), None)
    # Some tools count the tests that passed right after those that failed.
    has_passed = (
        verdict is not None
        and not has_failed
        and not any(
            each.at > verdict or each.heading.test or (each.heading.weight is Weight.FOOTER and each.at in closing)
            for each in blocks
        )
    )
    # Loose words are common in chatter, and a run ends soon after the one that matters.
    is_chatter = all(each.heading.weight is Weight.MENTION and each.at < closing[0] for each in blocks)
    if has_passed or not blocks or (is_chatter and not has_failed):
        return Reading(has_passed=has_passed)
    weight = max(each.heading.weight for each in blocks)
    headings = [each.heading for each in blocks if each.heading.weight is weight]
    if weight < Weight.COMPLAINT:
        near = [each.heading for each in blocks if each.heading.weight is weight and each.at >= closing[0]]
        signs = [each.message for each in near or headings[-1:]]
        return Reading(sign=max(signs, key=len) if weight is Weight.FOOTER else signs[0])
    if any(each.test for each in headings):  # The rest are what the tests logged, and the closing summary.
        headings = [each for each in headings if each.test or each.tool != UNKNOWN_TOOL]
    # Errors without a place mostly restate the first. Maven and others print each fault twice.
    distinct: dict[tuple[str, str | None], Diagnostic] = {}
    for heading in headings if weight is Weight.FAULT else headings[:1]:
        error = _diagnostic(heading, roots)
        distinct.setdefault((error.place or error.message, error.test), error)
    return Reading(list(distinct.values()), weight >= Weight.LOGGED)


def last_words(lines: Sequence[str]) -> str | None:
    """The last line that is no warning, advice or chatter, for a run that failed without a word of failure."""
    last: str | None = None
    aside: Row | None = None
    for row in rows_of(_without_scripts(lines)):
        if row.text and is_aside(row):
            aside = row
        elif row.text and not (aside and row.indent > aside.indent) and not is_success(row.text):
            last, aside = row.text, None
    return last


def _without_scripts(lines: Sequence[str]) -> list[str]:
    """The lines without the text of a script, which npm and pnpm echo under its name."""
    pairs = itertools.pairwise(["", *lines])
    return ["" if _SCRIPT.search(line) or (_SCRIPT.search(above) and "> " in line) else line for above, line in pairs]


def _diagnostic(heading: Heading, roots: Sequence[str]) -> Diagnostic:
    error = Diagnostic(heading.tool, heading.message or heading.code or "", code=heading.code, test=heading.test)
    # Python calls code that is in no file <string> or <stdin>.
    if (place := heading.place) and not place.file.startswith("<"):
        error.file, error.line, error.column = relative(normal(place.file), roots), place.line, place.column
    return error
