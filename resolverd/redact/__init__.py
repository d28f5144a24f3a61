"""Removes secrets and personal details from text."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from resolverd.redact.find import find_secrets, masked
from resolverd.redact.names import is_secret_name
from resolverd.redact.personal import without_emails, without_homes
from resolverd.redact.shapes import find_tokens
from resolverd.redact.values import MARK
from resolverd.util.jsonfile import Number
from resolverd.util.text import compiled, printable, without_escapes

__all__ = [
    "MARK",
    "add_known_secrets",
    "is_secret_name",
    "mask_secrets",
    "redact",
    "redact_fields",
    "redact_tokens",
    "scrub",
    "scrub_and_cut",
    "secrets_in",
    "without_homes",
    "without_known",
]

_LONGEST_CACHED = 2000
# Whoever has a webhook's URL can post to it, whatever its variable is called.
_WEBHOOK = r"\w+://[^/\s]+/\S{12,}$"
# Enough that what is kept lies far from any edge, where half a secret would match no pattern.
_MOST_SCRUBBED = 1 << 19
_CUT = "\n[cut]\n"

_known: list[str] = []


def add_known_secrets(secrets: Iterable[str]) -> None:
    """Registers the user's own secrets, to be redacted from whatever this process writes or sends from now on."""
    _known[:] = sorted({*_known, *secrets}, key=len, reverse=True)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Removes escape sequences, and then replaces secrets with MARK.

    `known` are secrets that no pattern could recognise, such as the values of variables.
    """
    return mask_secrets(without_escapes(text), known)


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Replaces secrets with MARK, and keeps every other character. That is for a patch, which must still apply."""
    text = without_known(text, known)
    return _mask_found_cached(text) if len(text) <= _LONGEST_CACHED else _mask_found(text)


def without_known(text: str, known: Iterable[str]) -> str:
    """Replaces the given secrets and the registered ones with MARK."""
    for secret in (*known, *_known):
        text = text.replace(secret, MARK)
    return text


def _mask_found(text: str) -> str:
    return masked(text, find_secrets(text))


# The same field values, paths and notes are redacted several times for each report.
_mask_found_cached = functools.lru_cache(maxsize=256)(_mask_found)


def redact_tokens(text: str) -> str:
    """Redacts only what is certainly a secret: private keys, and tokens with a vendor's prefix."""
    return masked(text, find_tokens(text))


def redact_fields(value: Any, known: Iterable[str] = (), *, name: str = "") -> Any:
    """Redacts each string in JSON data. `name` is what the data is called, which may show it to be a secret."""
    if isinstance(value, Number):
        return value
    if isinstance(value, str):
        return MARK if value and is_secret_name(without_escapes(name)) else redact(value, known)
    if isinstance(value, Mapping):
        # As in {"name": "DB_PASSWORD", "value": "..."}.
        entry = next((item for key, item in value.items() if key.lower() in ("name", "key")), name)
        return {
            redact_tokens(key): redact_fields(item, known, name=str(entry) if key.lower() == "value" else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        # As in ["x-api-key", "..."] and ["login", "--password", "..."].
        before = [item if isinstance(item, str) and _may_name_the_next(item, value) else name for item in value]
        return [redact_fields(item, known, name=label) for item, label in zip(value, [name, *before], strict=False)]
    return value


def _may_name_the_next(item: str, items: list[Any]) -> bool:
    return bool(compiled(r"(?:--)?\w[\w-]*").fullmatch(item)) and (item.startswith("--") or len(items) == 2)


def secrets_in(environment: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the secrets among the variables, longest first, so that one which contains another is redacted whole."""
    secrets = [value for name, value in environment.items() if is_secret_name(name) or compiled(_WEBHOOK).match(value)]
    # Short values would match ordinary words.
    values = {line for secret in secrets for line in secret.splitlines() if len(line) >= 8}
    return tuple(sorted(values, key=len, reverse=True))


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Redacts secrets, email addresses and home folders."""
    return without_homes(without_emails(redact(text, known)))


def scrub_and_cut(text: str, limit: int, known: Iterable[str] = ()) -> str:
    """Scrubs the text and cuts out its middle. The innermost frame is first in most languages, and last in Python."""
    if len(text) > 2 * _MOST_SCRUBBED:
        text = text[:_MOST_SCRUBBED] + _CUT + text[-_MOST_SCRUBBED:]
    # A carriage return inside a line is a symptom that a recipe looks for.
    text = scrub(printable(re.sub(r"\r(?=['\u2019:])", "^M", text)), known).strip("\n")
    if len(text) <= limit or limit < 10 * len(_CUT):
        return text[:limit]
    tail = (limit - len(_CUT)) * 2 // 5
    return text[: limit - len(_CUT) - tail] + _CUT + text[-tail:]
