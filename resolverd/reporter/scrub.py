"""A report leaves the process that wrote it, so beyond secrets it loses e-mail addresses and home folders too."""

import re
from collections.abc import Iterable

from resolverd.redact import MARK, redact, without_homes
from resolverd.util.text import printable

# Not a remote such as git@host:path, a URL's user and host, or icon@2x.png.
_EMAIL = re.compile(
    r"(?<![\w.%+-])(?:(?<!://)|(?=[^\s/@]{1,64}+@[^\s/@]{1,300}+@))(?!git@)"
    r"[\w.%+-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}(?!(?:png|jpe?g|svg|[cm]?js|ts|tgz)\b)[^\W\d_]{2,24}\b"
)
# Enough that what is kept lies far from any edge, where half a secret would match no pattern.
_MOST_SCRUBBED = 1 << 19
_CUT = "\n[cut]\n"


def scrub(text: str, known: Iterable[str] = ()) -> str:
    return without_homes(_EMAIL.sub(MARK, redact(text, known)))


def scrub_and_cut(text: str, limit: int, known: Iterable[str] = ()) -> str:
    """Both ends stay: the innermost frame is at the top in most languages, and at the bottom in Python."""
    if len(text) > 2 * _MOST_SCRUBBED:
        text = text[:_MOST_SCRUBBED] + _CUT + text[-_MOST_SCRUBBED:]
    # A carriage return inside a line is a symptom that a recipe looks for.
    text = scrub(printable(re.sub(r"\r(?=['\u2019:])", "^M", text)), known).strip("\n")
    if len(text) <= limit or limit < 10 * len(_CUT):
        return text[:limit]
    tail = (limit - len(_CUT)) * 2 // 5
    return text[: limit - len(_CUT) - tail] + _CUT + text[-tail:]
