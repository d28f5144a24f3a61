"""Reads JSON tolerantly, and writes it back with every value as it was."""

import contextlib
import functools
import json
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any

from resolverd.errors import RefusedError, UnreadableError
from resolverd.util.json_repair import repairs
from resolverd.util.text import decode

MAX_DEPTH = 64
# The key that by custom holds comments in JSON.
COMMENTS_KEY = "//"
_scalar = json.JSONEncoder(ensure_ascii=False).encode


class Number(str):
    """A number that a float would change (1.10, 1e400, forty digits), kept as it was written."""

    __slots__ = ()


def load(data: bytes, where: object, *, keep_comments: bool = False) -> Any:
    """Returns the value. With `keep_comments`, for a file that is written back, what JSON has no place for is kept.

    Comments, and the earlier values of a repeated key, are then listed under `COMMENTS_KEY`.
    """
    text = decode(data)
    too_deep = RefusedError(f"{where}: nested over {MAX_DEPTH} levels deep", "flatten it")
    try:
        value = _parse_or_repair(text, keep_comments)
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


def _parse_or_repair(text: str, keep_comments: bool) -> Any:
    parse = _parser(keep_comments)
    try:
        return parse(text)
    except json.JSONDecodeError:
        for repair in repairs(text):
            with contextlib.suppress(json.JSONDecodeError):
                value = parse(repair.text)
                return _with_comments(value, repair.comments) if keep_comments and isinstance(value, dict) else value
        raise


@functools.cache
def _parser(keep_comments: bool) -> Callable[[str], Any]:
    hook = _keeping_repeats if keep_comments else None
    return json.JSONDecoder(
        strict=False, parse_float=_float, parse_int=_int, parse_constant=Number, object_pairs_hook=hook
    ).decode


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    return _with_comments(fields, [{key: value} for key, value in pairs if value != fields[key]])


def _with_comments(fields: dict[str, Any], comments: list[Any]) -> dict[str, Any]:
    if not comments:
        return fields
    earlier = fields.get(COMMENTS_KEY, [])
    return fields | {COMMENTS_KEY: [*(earlier if isinstance(earlier, list) else [earlier]), *comments]}


def _float(text: str) -> float | Number:
    return float(text) if repr(float(text)) == text else Number(text)


def _int(text: str) -> int | Number:
    return int(text) if len(text) < 100 and text != "-0" else Number(text)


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
