"""A log's bytes as pieces of plain text, each of whole lines, so that no log need fit in memory."""

import codecs
import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

from resolverd.errors import UnreadableError
from resolverd.util.text import is_utf16

PIECE = 1 << 20
# ESLint's JSON is one line. Of a longer one, only the start is kept.
_LONGEST_LINE = 8 << 20
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,99}[ -/]{0,9}[@-~]|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)?|[ -/]?[0-~])")
# Colour, once something on the way has spelled out the escape character.
_SPELLED_ESCAPES = {
    start: re.compile(rf"{re.escape(start)}\[[\d;]{{0,30}}[mK]") for start in ("^[", "\u241b", "\\u001b", "#033")
}
# GitHub Actions and Azure put these before some lines of a block and not others.
_MARKER = re.compile(r"##\[(?:error|warning|notice|debug|group|endgroup|section|command)\]")
# GitLab marks a line that it got in parts with a plus, in place of the space after its prefix.
_CONTINUED = re.compile(r"\+(?<=\dZ \d\d[OE]\+)")
_TEXT_KEYS = ("log", "MESSAGE", "message", "msg", "textPayload")


class BinaryError(UnreadableError):
    """The log is not text."""


def read_pieces(stream: IO[bytes]) -> Iterator[str]:
    first = stream.read(PIECE)
    is_wide = is_utf16(first)
    sample = first[:8192].decode("utf-16", "replace").encode() if is_wide else first[:8192]
    is_packed = first.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ"))
    if is_packed or (len(sample) - len(sample.translate(None, _CONTROL_BYTES))) * 20 > len(sample):
        raise BinaryError
    blocks: Iterator[bytes] = itertools.chain([first], iter(lambda: stream.read(PIECE), b""))
    if is_wide:
        blocks = (text.encode("utf-8", "replace") for text in codecs.iterdecode(blocks, "utf-16", "replace"))
    return (piece.decode("utf-8-sig", "replace") for piece in _whole_lines(blocks))


def plain(piece: str) -> str:
    """The text with no colour or JSON envelope, and every line ended by one line feed."""
    if piece.startswith("{") or "\n{" in piece:
        piece = "\n".join(_unwrapped(line) if line.startswith("{") else line for line in piece.split("\n"))
    if "\x1b" in piece:
        piece = _ESCAPE.sub("", piece)
    for start, pattern in (*_SPELLED_ESCAPES.items(), ("##[", _MARKER)):
        piece = pattern.sub("", piece) if start in piece else piece
    if "O+" in piece or "E+" in piece:
        piece = _CONTINUED.sub(" ", piece)
    if "\r" in piece:
        piece = piece.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    piece = piece.replace("\ufeff", "").replace("\0", "")
    return piece if piece.endswith("\n") else piece + "\n"


def realigned(pieces: Iterable[str]) -> Iterator[str]:
    """Gives the first line of an indented log its indentation back, which pasting often trims."""
    for number, piece in enumerate(pieces):
        first, *rest = piece[:20_000].split("\n") if number == 0 else [""]
        indents = [len(line) - len(line.lstrip(" ")) for line in rest[:-1] if line.strip()]
        is_trimmed = first[:1].strip() and len(indents) > 3 and min(indents) >= 4
        yield " " * min(indents) + piece if is_trimmed else piece


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for block in blocks:
        # A progress bar has only carriage returns. One at the very end may be half of a CRLF.
        if cut := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            yield bytes(held + block[:cut])
            held = bytearray(block[cut:])
        elif len(held) < _LONGEST_LINE:
            held += block
    if held:
        yield bytes(held)


def _unwrapped(line: str) -> str:
    """The text of a line that Docker's json-file driver, journald or a log shipper has put in an object."""
    if '"file"' not in line and '"filename"' not in line:  # Those are a tool's own JSON.
        with contextlib.suppress(ValueError, RecursionError):
            fields = json.loads(line)
            for key in _TEXT_KEYS:
                if isinstance(text := fields.get(key), str):
                    return text.removesuffix("\n")
    return line
