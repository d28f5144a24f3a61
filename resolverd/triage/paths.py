"""Paths as tools print them: where one begins in a line, and what it is under the root."""

import posixpath
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from resolverd.triage.prefixes import strict_channel

_DRIVE = re.compile(r"/?([A-Za-z]):/")
_ABSOLUTE = re.compile(r"(?<!\S)(?:/|[A-Za-z]:[\\/]|\\\\|\.\.?[\\/])")
# No path holds these. A colon is let through only after a drive's letter, and brackets only as in app/[id]/page.tsx.
_BEFORE_A_PATH = re.compile(
    r".*(?:[|>\t\u2502\u2503]|:(?!//)(?!(?<=\b[A-Za-z]:)[\\/])|[\]}] | - |  |(?<![\w./\\\]\[-])\[[^\]]*+\](?![/\\.\]]))"
)
_FILE = re.compile(r"(?![\[(\"'])(?!.*://)(?:.*\.[A-Za-z]\w{0,11}|(?:.*/)?(?:Makefile|Dockerfile|Gemfile|Rakefile))")
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|ai|co|app|local|internal|test|invalid|example)")
_END_OF_A_TIME = re.compile(r"\d[\d.,:+-]*+Z?(?: [AP]M)?(?: +|$)")
_STARTS_WITH_A_PLACE = re.compile(r"\s*(?:\S+ ){0,4}\S+\.\w+[(:]\d")


def split_path(before: str, neighbours: Callable[[], Iterable[str]]) -> tuple[str, str]:
    """The prefix and the path, from what stands before a line number. Either may hold spaces."""
    start = found.end() if (found := _BEFORE_A_PATH.match(before)) else 0
    if start and before[start - 1] == ":" and (time := _END_OF_A_TIME.match(before, start)):
        start = time.end()
    start += len(before[start:]) - len(before[start:].lstrip())
    if " " in before[start:]:
        absolute = _ABSOLUTE.search(before, start)
        start = absolute.start() if absolute else _start_among_words(before, start, neighbours)
    return before[:start], before[start:]


def _start_among_words(before: str, start: int, neighbours: Callable[[], Iterable[str]]) -> int:
    """Where the path starts. Words that also begin other kinds of line belong to the prefix."""
    starts = [start, *(gap.end() for gap in re.compile(" ").finditer(before, start))][-6:]
    nearby = list(neighbours())
    for index in range(len(starts) - 1, 0, -1):
        channel = strict_channel(before[: starts[index]])
        if any((found := channel.match(line)) and not _STARTS_WITH_A_PLACE.match(line, found.end()) for line in nearby):
            starts = starts[index:]
            break
    words = ((at, before[at:].partition(" ")[0]) for at in starts)
    return next((at for at, word in words if re.match(r"(?!@|\d+/\d).*[/\\]", word)), starts[-1])


def normal(path: str) -> str:
    path = (unquote(path[7:]) if path.startswith("file://") else path).replace("\\", "/")
    if drive := _DRIVE.match(path):
        path = f"{drive[1].upper()}:/{path[drive.end() :]}"
    return posixpath.normpath(path)


def is_file(name: str) -> bool:
    """Whether what stands before a colon and a number is a file, rather than a host or a word."""
    return bool(_FILE.fullmatch(name)) and not _HOST.fullmatch(name)


def is_absolute(path: str) -> bool:
    return path.startswith("/") or bool(_DRIVE.match(path))


def relative(path: str, roots: Iterable[str]) -> str:
    """The path from the first root that holds it, or else as it is."""
    return next((inside for root in roots if (inside := under(root, path)) is not None), path)


def under(root: str, path: str) -> str | None:
    """The path from the root, or None if it lies elsewhere. Both must be normalised. Windows ignores case."""
    head, rest = path[: len(root)], path[len(root) :]
    same = head.lower() == root.lower() if root[1:2] == ":" else head == root
    return rest.lstrip("/") if same and (rest[:1] in ("", "/") or root.endswith("/")) else None
