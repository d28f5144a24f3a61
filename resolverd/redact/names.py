"""Which names look like a secret's, and where they stand in a text."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from resolverd.redact.values import Shape
from resolverd.util.text import compiled

_SECRET_WORD = (
    r"(?:passw(?:or)?d|pass(?:phrase|code)|[_-]pass|[_-]pwd|secret|token|credentials?|[_-]auth|(?-i:[a-z]P(?:ass|wd))"
    r"|(?:api|access|secret|private|signing|encryption|account|service|role|master|auth)[_-]?key(?:[_-]base)?"
    r"|\bapi key)"
)
# DB_PASSWORD_PROD is a secret, but PASSWORD_MIN_LENGTH is only about one.
_QUALIFIER = r"(?:_(?!(?i:url|uri|file|path|dir|length|type|name|id|ttl|count|limit|expir\w*)\b)[A-Za-z0-9]{1,20}){0,3}"
_SECRET_NAME = rf"(?i)(?:{_SECRET_WORD}|_key|authorization|cookie){_QUALIFIER}$"

# Every name below has one of these. Most text has none, and is spared the rules.
_STEMS = (
    *("pass", "pw", "secret", "token", "cred", "key", "auth", "jwt", "signature", "sess", "cookie"),
    *("psk", "mnemonic", "phrase", "salt", "bearer", "login", "crypt"),
)
_ABOUT_A_SECRET = (
    r"(?i)(?:[_.-]|(?-i:(?=[A-Z])))(?:ur[il]|file|path|dir|length|len|type|name|id|ttl|count|limit|expir[a-z]*|error"
    r"|exception|ref|stdin|field|policy|timeout|endpoint|enabled|required|size|header|helper|provider|[cm]?[jt]sx?|py)$"
)
# The shape that a value needs beside each kind of name. The first that matches counts.
_NAMES = (
    (r"^test_|^Test[A-Z]|(?i:public|primary|foreign|cache|sort)[_ -]?(?i:key)$", Shape.GENERATED),
    (rf"(?:(?i:{_SECRET_WORD})|_KEY){_QUALIFIER}$", Shape.ANY),
    (
        r"(?i)(?:(?:require|store|key|ssh|db|user|admin)pass|(?:[_.-]|root|bind)pw|masterauth|(?<![a-z])psk|mnemonic"
        r"|(?:seed|recovery|secret|pass)[ _-]?phrase|key-data|(?:access|secret|private|licen[cs]e|shared)[ _-]?key)$",
        Shape.ANY,
    ),
    (r"(?:^|\.)(?:pass|[Pp]wd?|PW|creds)$|_SALT$|(?i:pass(?:word|wd))(?:s|\d|[A-Z.-][\w.-]*)$", Shape.MIXED),
    (
        r"(?i)(?:token|secret)[_.-]?(?:value|hash|string)$|(?:[a-z][_.-]|(?-i:[a-z](?=K)))keys?$"
        r"|(?:^|[_.-])(?:auth|jwt|salt)$|signature$|sess(?:ion)?[_-]?id$",
        Shape.LONG,
    ),
    (
        r"(?i)secret|token(?!i[sz])|credential|keys?$|(?:^|[_.-])(?:pass|session|cookies?|bearer)$|^authori|^login$|^(?:jwt|b?crypt)\.",
        Shape.GENERATED,
    ),
)
_TWO_WORDS = r"(?i)\b(?:api|access|secret|private|licen[cs]e|seed|recovery|pass|cache|public|primary) $"
_LONGEST = 60


class Name(NamedTuple):
    text: str
    start: int
    end: int
    # What a value must look like to be taken for this name's secret.
    needs: Shape

    @property
    def is_password(self) -> bool:
        """Whether people choose such a secret, so that it may be words with spaces."""
        return bool(compiled("(?i)pass|pw|phrase|mnemonic|psk").search(self.text))


def is_secret_name(name: str) -> bool:
    """Whether a variable or a field of this name holds a secret. The guard asks too, so it takes no doubtful name."""
    return _has_a_stem(name.casefold()) and bool(compiled(_SECRET_NAME).search(name[-_LONGEST:]))


def find_names(text: str, lowered: str) -> Iterator[Name]:
    """Yields each name in the text that may be a secret's. A flag's name includes its dashes."""
    if not _has_a_stem(lowered):
        return
    for found in compiled(rf"(?:{'|'.join(_STEMS)})(?:[\w-]|\.(?=\w)){{0,{_LONGEST}}}+").finditer(lowered):
        before = text[max(found.start() - _LONGEST, 0) : found.start()]
        start = found.end() - len(found[0]) - len(compiled(r"[^\w.-]").split(before[::-1], 1)[0])
        if start == found.start() and (first_word := compiled(_TWO_WORDS).search(before[-10:])):
            start -= len(first_word[0])
        name = text[start : found.end()]
        if (needs := _shape_needed_by(name)) is not None:
            yield Name(name, start, found.end(), needs)


@functools.lru_cache(maxsize=1024)
def _shape_needed_by(name: str) -> Shape | None:
    """Returns what a value must look like to be this name's secret, or None if the name is no secret's."""
    if compiled(_ABOUT_A_SECRET).search(name) and not compiled(r"(?i)sess(?:ion)?[_-]?id$|secret_id$").search(name):
        return None
    return next((shape for pattern, shape in _NAMES if compiled(pattern).search(name)), None)


def _has_a_stem(lowered: str) -> bool:
    return any(map(lowered.__contains__, _STEMS))
