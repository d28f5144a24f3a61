"""Applies every rule to a text, both as it is written and with its escaped characters decoded."""

import bisect
import re
from collections.abc import Iterable, Iterator

from resolverd.redact.assigned import find_assigned
from resolverd.redact.beside import find_beside
from resolverd.redact.columns import find_in_column
from resolverd.redact.commands import find_in_commands
from resolverd.redact.names import Name, find_names
from resolverd.redact.shapes import find_shapes, find_tokens
from resolverd.redact.values import MARK, REACH, Span
from resolverd.util.text import compiled

# Each name costs about 0.1 ms. In a text that is little else, what follows is masked unread, to save that time.
_MOST_NAMES, _CHARACTERS_PER_NAME = 5000, 100
# A colour as JSON, a repr, `cat -v` or XML spells it, and characters that a reader does not see.
_INVISIBLE = (
    r"(?:\\{1,8}(?:u001[bB]|u\{1[bB]\}|x1[bB]|0?33|e)|\^\[|&#27;|#x1B|[\x1b\u241b])\[[\d;]{0,40}[A-Za-z]|\x9b[\d;]{0,40}[A-Za-z]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b-\u200d\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "\xa0": " "}
_ESCAPED = (
    r"""\\{1,8}+(?:[nrt"'/]|u00(?:2[267]|3[cdeCDE]))|&(?:quot|#34|#0?39|#x27|[lg]t);|%(?:2[026Ff]|3[ADad]|40)|\xa0"""
)
_STRING = r"""(?<!\\)"(?:[^"\\\n]++|\\.)*+"|(?<![\\ac-zA-Z])'(?:[^'\\\n]++|\\.)*+'"""


def find_secrets(text: str) -> list[Span]:
    # Most texts are a single word, such as an id or a status, which has no room for both a name and a value.
    if compiled(r"[\w.-]*+").fullmatch(text):
        return list(find_tokens(text))
    spans = list(_find_as_written(text))
    if not (text.isprintable() and text.isascii()) or any(map(text.__contains__, "\\%&^#")):
        spans += _find_decoded(text)
    return spans


def masked(text: str, spans: Iterable[Span], start: int = 0) -> str:
    """Returns the text from `start` on, with one MARK for each run of spans."""
    parts: list[str] = []
    for span in sorted(spans, key=lambda span: span.start):
        if span.end > max(span.start, start):
            if span.start > start or not parts:
                parts += (text[start : span.start], MARK)
            start = span.end
    return "".join(parts) + text[start:]


def _find_as_written(text: str) -> Iterator[Span]:
    lowered = text.casefold()
    if len(lowered) != len(text):  # Positions must agree, and "ß" folds to two letters.
        lowered = text.encode("ascii", "replace").decode().lower()
    yield from find_shapes(text, lowered)
    yield from find_in_commands(text, lowered)
    yield from _find_by_name(text, lowered)


def _find_by_name(text: str, lowered: str) -> Iterator[Span]:
    # A name inside a secret is part of it. Reading on from each such name would take quadratic time.
    is_secret, count = bytearray(len(text)), 0
    for name in find_names(text, lowered):
        if is_secret[name.end - 1]:
            continue
        count += 1
        is_flood = count > _MOST_NAMES + name.start // _CHARACTERS_PER_NAME
        for find in (_all_that_follows,) if is_flood else (find_assigned, find_beside, find_in_column):
            for span in find(text, name):
                is_secret[span.start : span.end] = b"\1" * (span.end - span.start)
                yield span


def _all_that_follows(text: str, name: Name) -> Iterator[Span]:
    end = text.find("\n", name.end + REACH)
    yield Span(name.end, end if end >= 0 else len(text))


def _find_decoded(text: str) -> Iterator[Span]:
    """Yields the secrets of the decoded text, at their places in the original."""
    # From each of these places in the decoded text on, the original is ahead by that many characters.
    places, shifts = [0], [0]

    def decode(found: re.Match[str]) -> str:
        character = "" if found[1] else _character(found[0].lstrip("\\"))
        shifts.append(shifts[-1] + len(found[0]) - len(character))
        places.append(found.end() - shifts[-1])
        return character

    def original(place: int) -> int:
        return place + shifts[bisect.bisect_right(places, place) - 1]

    decoded = compiled(f"({_INVISIBLE})|{_ESCAPED}").sub(decode, compiled(_STRING).sub(_on_lines_of_its_own, text))
    for start, end, named_at in _find_as_written(decoded) if decoded != text else ():
        yield Span(original(start), original(end), None if named_at is None else original(named_at))


def _character(escape: str) -> str:
    import html

    if escape.startswith(("u", "%")):
        return chr(int(escape[1:], 16))
    return _CONTROLS.get(escape) or html.unescape(escape)


def _on_lines_of_its_own(string: re.Match[str]) -> str:
    """Turns the quotes around a string of several lines into line breaks, so that its first and last are whole."""
    return f"\n{string[0][1:-1]}\n" if "\\n" in string[0] else string[0]
