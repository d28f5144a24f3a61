"""Where a value ends, and whether it is a secret rather than a placeholder, code or prose."""

import enum
from typing import NamedTuple

from resolverd.util.text import compiled

MARK = "[REDACTED]"
# No rule reads further than this from where it starts, which keeps the time linear on text that strangers write.
REACH = 1000


class Shape(enum.IntEnum):
    """How much a value must look like a secret. The less its name and syntax say, the more the value has to."""

    ANY = 0
    # Letters with digits or symbols: hunter22.
    MIXED = 1
    # That, and 16 characters; or generated.
    LONG = 2
    # Both cases, with digits scattered among them.
    GENERATED = 3


class Span(NamedTuple):
    """Where a secret is."""

    start: int
    end: int
    # Where its name is, if that may be many lines earlier.
    named_at: int | None = None


class Value(NamedTuple):
    text: str
    start: int
    is_quoted: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


_QUOTED = (
    rf"(?:[bfru@N](?=[\"']))?(?:\"\"\"([^\"]{{1,{REACH}}}+)\"\"\"|\"((?:[^\"\\\n]|\\.){{0,{REACH}}}+)\""
    rf"|'((?:[^'\n]|''(?=\w)){{0,{REACH}}}+)'|`([^`\n]{{0,{REACH}}}+)`|[\u2018\u201c]([^\u2019\u201d\n]{{0,200}}+)[\u2019\u201d])"
)
# A quote or an ampersand ends a bare value, unless more of it follows rather than the next parameter.
BARE = r"""(?:[^\s"'&\\]++|\\++(?!["']))++(?:["'&](?![\w.\[\]-]{1,99}+=|amp;|quot;)\w[^\s"'&]*+)*+"""
_PLACEHOLDER = (
    r"(?:(?i:null|none|nil|undefined|true|false|yes|no|include|omit|same-origin|str|string|\[?(?:filtered|redacted|hidden)\]?)|\W{0,3}|\*+|x{3,}"
    r"|\[REDACTED\].*|\$\{\{.*|\{\{.*|\$\([a-z].*|\$(?:[A-Z_]+\d?|[a-z_]+)|\$\{[\w.]+(?:\}|:[?=-].*)|%[A-Z_]+%|%s|\{[a-z_.]*\}"
    r"|<[A-Za-z_ -]+>?|\((?:sensitive|not|empty)\b.*|[~.]{0,2}(?:/[a-z_.-]+\d{0,2}){2,}/?)[,;.)}\]]*"
)
# Words with digits that are no secrets: paths, files, addresses, versions, times, codes, and names such as db-creds-2.
_ORDINARY = (
    r"[~.]{0,2}/[\w./@-]*|[\w@.-]*(?:[/\\][\w@.-]+)*\.[a-z]{1,5}(?::\d+)*|\w+://.*|[A-Za-z]:\\.*|[\w.-]+:\d+|-.*|[\w.-]+=.*"
    r"|v?\d[\d.:TZ+_/-]*[A-Za-z]{0,5}|[A-Z]{1,5}-?\d{3,5}|0x[\da-fA-F]+|[\w.]+[(\[].*|.*::.*|@?[\w./-]+@[\d^~].*"
    r"|(?i:(?:sha|md|aes|rsa|hs|rs|es|base|utf|oauth|pkcs|pbkdf|argon|ed|u?int|float|python|node|tls|ipv|x)v?[#-]?\d[\w.-]{0,8})"
    r"|(?:[a-z]+\d?|\d{1,4})(?:[_./-](?:[a-z]+\d?|\d{1,4}))+|(?:[A-Z]+\d?)(?:_[A-Z\d]+)+"
)
# A name in camel case has its digits between words: Base64UrlV2Encoder.
_CAMEL_CASE = r"_*[a-z]*\d*(?:(?:[A-Z][a-z]{2,}+|[A-Z]{1,5}(?=\d|[A-Z][a-z]{2}))\d{0,4}+_?){2,}+"


def value_at(text: str, at: int) -> Value | None:
    """Returns the quoted or bare value that starts at that position, without its quotes."""
    if quoted := compiled(_QUOTED).match(text, at):
        group = quoted.lastindex or 0
        return Value(quoted[group], quoted.start(group), is_quoted=True)
    bare = compiled(rf"[\"']?({BARE})").match(text, at, at + REACH)
    return Value(bare[1], bare.start(1), is_quoted=False) if bare else None


def secret_at(text: str, at: int, needs: Shape) -> Span | None:
    """Returns the value at that position, if it has the shape."""
    value = value_at(text, at)
    if not value or not has_shape(value.text, needs):
        return None
    whole = None if value.is_quoted else compiled(BARE).match(text, value.start)
    return Span(value.start, whole.end() if whole else value.end)


def has_shape(value: str, shape: Shape) -> bool:
    value = value[:200]
    if compiled(_PLACEHOLDER).fullmatch(value):
        return False
    if shape is Shape.ANY:
        return True
    return any(_word_has_shape(word.strip("()[]{}<>,.;:*`?"), shape) for word in value.split())


def _word_has_shape(word: str, shape: Shape) -> bool:
    is_mixed = len(word) >= 6 and compiled(r"[A-Za-z]").search(word) and compiled(r"\d|\w[!@#$%^&*]+\w").search(word)
    if not is_mixed or compiled(_ORDINARY).fullmatch(word.rstrip("=")):
        return False
    if shape is Shape.MIXED or (shape is Shape.LONG and len(word) >= 16):
        return True
    has_both_cases = word not in (word.lower(), word.upper())
    is_scattered = len(word) >= 8 and len(compiled(r"\d[A-Za-z]|[A-Za-z]\d").findall(word)) >= 3
    return has_both_cases and is_scattered and not compiled(_CAMEL_CASE).fullmatch(word)
