"""Turning bytes into text, and making text safe to show."""

import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# UTF-16 and UTF-32 need their mark. Latin-1 fits any bytes, including the five that Windows-1252 leaves undefined.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a long pattern on first use. Compiling them all on import would slow a command that needs none."""
    return re.compile(pattern)


def decode(data: bytes) -> str:
    """Returns the text of a file that a person saved: UTF-8, UTF-16 or Windows-1252. It never fails."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = str(_match_encoding(data))
    # An editor that did not know the mark may have added another.
    return text.lstrip("\ufeff")


def text_of(file: Path) -> str:
    """Returns the file's text, or "" if there is no such file."""
    return decode(file.read_bytes()) if os.path.isfile(file) else ""


def is_utf16(data: bytes) -> bool:
    """Whether the data begins with the mark of UTF-16, in which PowerShell saves a tool's output."""
    return _match_encoding(data[:2]).encoding == "utf_16"


def _match_encoding(data: bytes) -> "CharsetMatch":
    from charset_normalizer import from_bytes

    # With an empty sample, the first encoding that fits all the bytes wins. Otherwise the library would judge how
    # natural the text looks, or obey a "coding:" that it quotes, and could misread valid UTF-8.
    return from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)[0]


def unfenced(text: str) -> str:
    """Removes the Markdown fence that comes along when a file is pasted from a chat, or written by a model."""
    lines = text.strip().splitlines(keepends=True)
    if len(lines) > 1 and re.fullmatch(r"```\w*\s*", lines[0]) and lines[-1].strip() == "```":
        return "\n" + "".join(lines[1:-1])  # Lines keep their numbers.
    return text


def os_encodable(text: str) -> str:
    """Returns text that the system accepts. Under an ASCII locale, "é" can only be passed as its UTF-8 bytes."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "replace"))
    return text


def without_escapes(text: str) -> str:
    """Removes a terminal's escape sequences, such as colours."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Removes escape sequences and control characters, so that the text cannot steer a terminal."""
    if text.isprintable():
        return text
    return _CONTROL.sub("", without_escapes(text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def last_lines(text: str, count: int = 15, width: int = 300) -> str:
    return "\n".join(line[-width:] for line in text.strip().splitlines()[-count:])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
