"""Turns JSON that was written by hand, or by `echo`, into valid JSON without changing the text of its strings."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from resolverd.util.text import compiled, unfenced

_STRING = r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)'
# For "C:\temp\": here a quote after a backslash ends the string, if what follows could follow a string.
_STRING_TO_BACKSLASH = r'"(?:[^"\\]++|\\(?="\s*+(?:,?\s*+(?:[\]}]|//)|,\s*+"))|\\.)*+(?:"|\\?\Z)'
_ESCAPE = r'\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}'
_DRIVE_PATH = r'\A"[A-Za-z]:\\[bfnrt]|\b[A-Z]:\\[bfnrt][^\s\\]++\\'
# A regex's \b, a UNC path, or a file's relative path.
_PATH_OR_REGEX = r'(?<!\\)\\[bf]|(?<!\\)\\\\[\w.$-]++\\[nrt]|\A"(?=\S*\.\w+"\Z)[\w.-]++\\[nrt]'


class Repair(NamedTuple):
    text: str
    comments: list[str]


def repairs(text: str) -> Iterator[Repair]:
    """Yields the readings to try, likeliest first: without a fence, comments, last commas or bare backslashes."""
    for string in (_STRING, _STRING_TO_BACKSLASH):
        yield _repair(unfenced(text), string, _escaped)


def as_first_repaired(text: str) -> str:
    """Returns the first release's reading, by which it took a report's digest. It escaped only invalid backslashes."""

    def escape(quoted: str, _any_bare: bool) -> str:
        return re.sub(rf"({_ESCAPE})|\\", lambda found: found[1] or "\\\\", quoted)

    return _repair(unfenced(text), _STRING, escape).text


def _repair(text: str, string: str, escape: Callable[[str, bool], str]) -> Repair:
    # Strings are matched first, so that nothing inside one is taken for a comment or a comma.
    tokens = compiled(rf"(?s)({string})|(//[^\n]*|/\*.*?(?:\*/|\Z))|[\x00\x1a\xa0]")
    found = tokens.findall(text)
    any_bare = any(_has_bare_backslash(quoted) for quoted, _ in found)
    text = tokens.sub(lambda token: escape(token[1], any_bare) if token[1] else "", text)
    text = compiled(rf"(?s)({_STRING})|,(?=\s*+[\]}}])").sub(r"\1", text)
    return Repair(text, [comment.strip() for _, comment in found if comment])


def _has_bare_backslash(quoted: str) -> bool:
    return not compiled(rf"(?:[^\\]++|{_ESCAPE})*+").fullmatch(quoted[1:-1])


def _escaped(quoted: str, any_bare: bool) -> str:
    r"""Returns the string as JSON. Whoever left one backslash bare escaped none, so `\n` beside it is no newline."""
    is_literal = (
        _has_bare_backslash(quoted)
        or compiled(_DRIVE_PATH).search(quoted)
        or (any_bare and compiled(_PATH_OR_REGEX).search(quoted))
    )
    if not is_literal:
        return quoted
    # Only a quote cannot be written without its escape.
    inside = re.sub(r'(\\")|\\\\?', lambda found: found[1] or found[0] * 2, quoted[1:-1])
    return f'"{inside}{quoted[-1]}'
