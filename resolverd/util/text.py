"""Text as people save it, and text that is safe to show."""

import codecs
import functools
import os
import re
from pathlib import Path

# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """For our own long patterns. Compiling them all on import would slow a command that needs none."""
    return re.compile(pattern)


def decode(data: bytes) -> str:
    """Never fails: bytes that are not UTF-8 are read as Windows-1252, which is what Notepad calls ANSI."""
    try:
        text = data.decode(encoding, "replace") if (encoding := wide_encoding(data)) else data.decode()
    except UnicodeDecodeError:
        text = _STRAY_BYTE.sub(_as_windows_1252, data.decode("utf-8", "surrogateescape"))
    return text.lstrip("\ufeff")


def text_of(file: Path) -> str:
    """Empty if there is no such file."""
    return decode(file.read_bytes()) if os.path.isfile(file) else ""


def wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, as PowerShell and Notepad write them."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return encoding


def _as_windows_1252(stray: re.Match[str]) -> str:
    byte = bytes([ord(stray[0]) - 0xDC00])
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1")


def unfenced(text: str) -> str:
    """Without the Markdown fence that comes along when a file is pasted from a chat, or written by a model."""
    lines = text.strip().splitlines(keepends=True)
    if len(lines) > 1 and re.fullmatch(r"```\w*\s*", lines[0]) and lines[-1].strip() == "```":
        return "\n" + "".join(lines[1:-1])  # Lines keep their numbers.
    return text


def os_encodable(text: str) -> str:
    """Under an ASCII locale, Python refuses to pass "é" to the system; the bytes of its UTF-8 go through."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "replace"))
    return text


def printable(text: str) -> str:
    """Without escape sequences and control characters, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return _CONTROL.sub("", _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def last_lines(text: str, count: int = 15, width: int = 300) -> str:
    return "\n".join(line[-width:] for line in text.strip().splitlines()[-count:])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
