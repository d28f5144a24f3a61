"""The prefixes that CI systems, containers and task runners put on lines.

No list of them is kept. Whatever stands before a trigger's match is a prefix. The lines that share it, times and
log levels aside, are one tool's output: a *channel*, held as the pattern that matches its prefix.
"""

import functools
import re
from collections.abc import Callable, Iterable

Channel = re.Pattern[str]
NO_PREFIX: Channel = re.compile("")
LONGEST_PREFIX = 400

_NUMBER = r"\d++(?:[-:.,/T+]\d++)*+Z?"
_TIME = rf"{_NUMBER}(?:(?:ms|[smh])(?:{_NUMBER}(?:ms|[sm]))*+)?"
_LEVEL = r"(?i:info|warn(?:ing)?|err(?:or)?|debug|notice|std(?:out|err)|out)\b"
# One or two digits, or any in a name, tell one task from another: [0], #12, web-1.
_VARYING = re.compile(
    # GitLab, Bamboo, TeamCity and Packer each have a way to say which stream a line came from.
    r"(?P<stream>\b\d\d[OE]\b\+?)|(?P<word>^(?:build|error|simple)(?=\t\d))|(?P<flag>(?<=\d\])[ A-Za-z]:)"
    rf"|(?P<arrow>^==> (?=\S))|(?P<level>\b{_LEVEL})"
    rf"|(?P<time>(?:(?<![\w#-])|(?<=\b[IWE]))(?=\d(?:[\d:.,/T+-]\d|\d[-:.,/]\d|\d?m?s\b)|\d\d\d){_TIME})"
)
_TOKENS = {"stream": "\1", "level": "\2", "time": "\3", "word": "\4", "flag": "\5", "arrow": ""}
_PATTERNS = {
    "\1": r"\d\d[OE]\+?",
    "\2": rf"[ \t]*+{_LEVEL}",
    "\3": rf"[ \t]*+{_TIME}",
    "\4": r"[ \t]*+\w++",
    "\5": "[A-Za-z]?:",
}
_COUNTER = re.compile(r"\b(?=[A-Za-z]{0,40}\d)\w+")


def _shape(prefix: str) -> str:
    """The prefix with its varying parts masked, which is the same for all lines of a channel."""
    return " ".join(_VARYING.sub(lambda found: _TOKENS[found.lastgroup or ""], prefix).split())


def channel_of(prefix: str, neighbours: Callable[[], Iterable[str]]) -> Channel:
    if not prefix.strip():
        return NO_PREFIX
    form = _shape(prefix)
    # A number that no line nearby shares is a line's number or id.
    if _COUNTER.search(form) and not any(map(_compiled(form).match, neighbours())):
        form = _COUNTER.sub("\4", form)
    return _compiled(form)


def strict_channel(prefix: str) -> Channel:
    return _compiled(_shape(prefix))


@functools.lru_cache(maxsize=1024)
def _compiled(form: str) -> Channel:
    parts = [_PATTERNS.get(part) or re.escape(part) for part in re.findall(r"[\1-\5]|\w+|\S", form)]
    # Columns are padded to the longest name, so any gap may vary. "#1" must not take the lines of "#12".
    return re.compile(r"(?:==> )?[ \t]*+" + r"[ \t]*+".join(parts) + (r"(?!\w)" if form[-1:].isalnum() else ""))
