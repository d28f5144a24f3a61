"""Turning bytes into text."""

import codecs
import io
import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from resolverd.triage.source import read_pieces
from resolverd.util.text import decode

MANY = settings(max_examples=1000)
# Pieces that lead a detector astray: NULs, lone accents, other encodings' marks and declarations, and mojibake.
ODD = ["\0", "a\0b\0", "é", "Ã©", "ÿþ", "+/v8", "# coding: cp1252\n", "漢字", "🚀", "✖ ─●", "\x1b[0m", "\ufeff", "\x85"]
texts = st.lists(st.sampled_from(ODD) | st.text(), max_size=8).map("".join)
WINDOWS_1252 = bytes(range(256)).decode("cp1252", "ignore")


def is_utf8(data):
    return data.decode("utf-8", "ignore").encode() == data


@pytest.mark.slow
@MANY
@given(texts, st.sampled_from(["utf-8", "utf-8-sig"]))
@example("", "utf-8")
@example("", "utf-8-sig")
@example("é", "utf-8")
@example("\0", "utf-8")
def test_valid_utf8_is_never_misread(text, encoding):
    assert decode(text.encode(encoding)) == text.lstrip("\ufeff")


@pytest.mark.slow
@MANY
@given(texts, st.sampled_from(["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]))
def test_utf16_and_utf32_are_read_by_their_mark(text, encoding):
    # A NUL after UTF-16's little-endian mark would make it UTF-32's.
    text = text.lstrip("\0\ufeff")
    assert decode(f"\ufeff{text}".encode(encoding)) == text


@MANY
@given(st.text(WINDOWS_1252), st.sampled_from("é€“ü"))
def test_windows_1252_is_read(text, last):
    data = f"x{text} {last}".encode("cp1252")
    assert not is_utf8(data)
    assert decode(data) == f"x{text} {last}"


@pytest.mark.parametrize("size", [3000, 1 << 20, 11 << 20])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_whose_only_accent_comes_last_is_read(size, encoding):
    text = "a" * size + "é"
    is_same = decode(text.encode(encoding)) == text  # Apart from the assert, which would compare megabytes in detail.
    assert is_same


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF32_BE])
def test_any_bytes_become_text_that_can_be_written_as_utf8(mark):
    generator = random.Random(1)
    for size in range(300):
        assert decode(mark + generator.randbytes(size) + b"\x81\x81\x81\x81").encode()


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", ""),
        ("✖ é".encode("utf-8-sig"), "✖ é"),
        ("🚀 é".encode("utf-16"), "🚀 é"),
        ("\ufeff🚀 é".encode("utf-16-be"), "🚀 é"),
        ("✖ é".encode()[:-1], "✖ \ufffd"),
        (b"\xff " + "✖".encode(), "\ufffd ✖"),
    ],
)
def test_a_bad_byte_in_a_tools_output_spoils_only_itself(data, text):
    assert "".join(read_pieces(io.BytesIO(data))) == text
