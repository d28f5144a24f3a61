"""Turns a log's lines into rows: what the tool wrote, without the margin that CI, a runner or a quotation adds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.triage.model import ERROR, WARNING

_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d| [AP]M)?"
_MARGIN = re.compile(
    r"[ \t]*+(?:"
    rf"(?P<error>\[(?:ERROR|error|FATAL)\]:?|(?:npm|gyp) (?:error|ERR!)(?: stack)?|e:|E(?=   )|ERROR(?= +[\w\[]))"
    r"|(?P<warning>\[(?i:warn(?:ing)?)\]:?|(?:npm|gyp) (?i:warn|notice|info|http|verbose)|w:"
    r"|WARN(?:ING)?:?|DEBUG:?"
    # Yarn's notes on peer dependencies, builds and deprecations.
    r"|YN00(?:02|07|13|32|60|61|86):)"
    rf"|\[(?i:info|debug)\]|INFO:?|{_TIME}:?|\[{_TIME}\](?:[ A-Za-z]?:)?"
    r"|#\d++ \d++\.\d++|#\d++(?= ERROR)|\d++\.\d{3}|\[\d\d?\]"
    # GitLab, Kubernetes, Bamboo, TeamCity.
    r"|\d\d[OE]|std(?:out|err) [FP]|\w++\t\d\d-\w++-\d{4}|\[Step \d++/\d++\]"
    # A quotation, a box, a TAP comment, Compose, turbo, pnpm, a git server, yarn.
    r"|[>\u2502|#]|[A-Za-z][\w.-]*+ ++\||(?:@[\w.-]++/)?[a-z][\w.-]*+(?::[a-z][\w-]*+){1,3}:"
    r"|[\w.-]++/[\w@/-]++ [\w:-]+:"
    r"|\[(?!cause)[a-z@][\w.@/:-]*+\]:?|remote:"
    r"|\S++ STD(?:OUT|ERR)|\u27a4(?: YN0000:)?"
    r")(?: |$|(?=\t))"
)
_FIRST_WORD = re.compile(r"(?:==> )?[ \t]*+(\S++)[ \t]?")
# Many lines in a row may begin with one of these, and it is still the tool's own word.
_OWN_WORD = re.compile(r"(?i)err|fatal|fail|warn|exception|^(?:at|from|file|npm|gyp|[ew]:?|go:|--+)$|\.\w+[:(]0|sh:$")
_MOST_WORDS = 10


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    indent: int
    # What the margin calls the line, if it has a log level.
    level: str | None = None


def rows_of(lines: Sequence[str]) -> list[Row]:
    lines = [
        "" if line.lstrip().startswith("```") else line.replace("\u2009", " ").replace("\xa0", " ") for line in lines
    ]
    for _ in range(_MOST_WORDS):
        if not (shorter := _without_shared_word(lines)):
            break
        lines = shorter
    return [_row(line.rstrip()) for line in lines]


def _without_shared_word(lines: Sequence[str]) -> list[str] | None:
    """The lines without a first word that nearly all of them have, numbers aside. None if there is no such word."""
    words = [_FIRST_WORD.match(line) for line in lines]
    shapes = [word and re.sub(r"(?<!YN)\b\d+|(?<=[a-zT_])\d+", "0", word[1]) for word in words]
    counted = Counter(filter(None, shapes))
    for shape, count in counted.most_common(1):
        if count >= max(3, 0.85 * counted.total()) and not _OWN_WORD.search(shape):
            rows = zip(lines, words, shapes, strict=True)
            return [line[word.end() :] if word and its == shape else line for line, word, its in rows]
    return None


def _row(line: str) -> Row:
    at, level = 0, None
    for _ in range(_MOST_WORDS):
        if not (margin := _MARGIN.match(line, at)):
            break
        at, level = margin.end(), ERROR if margin["error"] else WARNING if margin["warning"] else level
    text = line[at:].lstrip()
    return Row(text, len(line[at : len(line) - len(text)].expandtabs()), level)
