"""Redacts output that arrives in pieces, where a secret's name may be in an earlier piece."""

from collections.abc import Iterable

from resolverd.redact import without_known
from resolverd.redact.find import find_secrets, masked
from resolverd.redact.shapes import KEY_BEGINS, KEY_ENDS
from resolverd.util.text import compiled, printable

# How far back a name may be, except that of a table's column or a block, which is kept for as long as that lasts.
_LINES_KEPT = 6
_LONGEST_KEPT = 2000
# An entry whose name comes after its value.
_VALUE_FIRST = r"""(?i)(?:- |\{\s*["']?)value["']? ?:[^\n]*\n\Z"""


class LineRedactor:
    """Returns each piece at once, made printable and redacted as it would be after the pieces before it."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known, self._earlier = tuple(known), ""

    def redact(self, lines: str) -> str:
        """Redacts the next piece, which must be whole lines."""
        text = self._earlier + without_known(printable(lines), self._known)
        spans = find_secrets(text)
        clean = masked(text, spans, len(self._earlier))
        last = text.rsplit("\n", _LINES_KEPT + 1)[-_LINES_KEPT - 1 :]
        kept_from = len(text) - len("\n".join(last))
        names = [span.named_at for span in spans if span.named_at is not None and span.named_at < kept_from <= span.end]
        heading = [text[text.rfind("\n", 0, min(names)) + 1 : text.index("\n", min(names))]] if names else []
        self._earlier = "\n".join(line[-_LONGEST_KEPT:] for line in (*heading, *last))
        return clean


def needs_more(lines: str) -> bool:
    """Whether the text ends where only the lines to come can show what is secret, as inside a private key."""
    lines = printable(lines)
    begin = max((found.end() for found in compiled(KEY_BEGINS).finditer(lines)), default=None)
    is_inside_a_key = begin is not None and not compiled(KEY_ENDS).search(lines, begin)
    return is_inside_a_key or bool(compiled(_VALUE_FIRST).search(lines[-300:]))
