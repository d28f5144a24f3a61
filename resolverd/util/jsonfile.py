"""Reads JSON tolerantly, and writes it back with every value as it was."""

import json
import re
from json.encoder import encode_basestring
from typing import Any

from resolverd.errors import RefusedError, UnreadableError
from resolverd.util.text import decode, unfenced

MAX_DEPTH = 64
# Strings are matched first, so that nothing inside one is taken for a comment, a comma or a quote.
_STRING = r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)|[\x00\x1a\xa0]", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.DOTALL)
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_scalar = json.JSONEncoder(ensure_ascii=False).encode


class Number(str):
    """A number that a float would change (1.10, 1e400, forty digits), kept as it was written."""

    __slots__ = ()


def load(data: bytes, where: object) -> Any:
    text = decode(data)
    too_deep = RefusedError(f"{where}: nested over {MAX_DEPTH} levels deep", "flatten it")
    try:
        value = _parse_or_repair(text)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}" if text.strip() else "it is empty"
        raise UnreadableError(f"{where}: not valid JSON ({cause})", "correct the file or remove it") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and _deeper_than(value, MAX_DEPTH):
        raise too_deep
    return value


def dump(value: Any, indent: str = "  ") -> bytes:
    # Half a surrogate pair has no UTF-8 form; its backslash form is the JSON escape it arrived as.
    return (_format(value, "\n" if indent else "", indent) + "\n").encode("utf-8", "backslashreplace")


def _parse_or_repair(text: str) -> Any:
    try:
        return _parse(text)
    except json.JSONDecodeError as error:
        # Written by hand or by echo: comments, a comma after the last item, a backslash left bare.
        tidied = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", unfenced(text)))
        try:
            return _parse(_BACKSLASH.sub(lambda found: found[1] or "\\\\", tidied))
        except json.JSONDecodeError:
            raise error from None


def _float(text: str) -> float | Number:
    return float(text) if repr(float(text)) == text else Number(text)


def _int(text: str) -> int | Number:
    return int(text) if len(text) < 100 and text != "-0" else Number(text)


_parse = json.JSONDecoder(strict=False, parse_float=_float, parse_int=_int, parse_constant=Number).decode


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children if type(child) is not str)


def _format(value: Any, margin: str, indent: str) -> str:
    if isinstance(value, str):
        return str(value) if isinstance(value, Number) else encode_basestring(value)
    if type(value) is int:
        return str(value)
    if not value or not isinstance(value, dict | list):
        return _scalar(value)
    inner = margin + indent
    if isinstance(value, list):
        return f"[{inner}{f',{inner}'.join([_format(item, inner, indent) for item in value])}{margin}]"
    pairs = [f"{encode_basestring(key)}: {_format(item, inner, indent)}" for key, item in value.items()]
    return f"{{{inner}{f',{inner}'.join(pairs)}{margin}}}"
