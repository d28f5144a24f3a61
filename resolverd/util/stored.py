"""Reads and writes resolverd's own JSON records, each an object with a `format` number."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from resolverd.errors import DamagedError, RefusedError
from resolverd.util.files import write_atomically

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 1
Record = TypeVar("Record")


def read_record(file: Path, kind: type[Record], key: str | None = None) -> Record | None:
    """Returns the file's object, or its value under `key`, as a `kind`. None only if the file does not exist."""
    try:
        return parse_record(file.read_bytes(), kind, file, key)
    except FileNotFoundError:
        return None


def parse_record(data: bytes, kind: type[Record], file: Path | str, key: str | None = None) -> Record:
    stored = parse_json(data, file)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise DamagedError(file, "no format number")
    if stored["format"] > FORMAT:
        raise RefusedError(f"{file}: written by a newer resolverd; upgrade this one")
    return validated(stored.get(key) if key else stored, kind, file)


def write_record(file: Path, fields: Mapping[str, object]) -> None:
    write_atomically(file, dump_record(fields))


def dump_record(fields: Mapping[str, object]) -> bytes:
    # Not pydantic's JSON, which refuses the lone surrogates of a file name that is not UTF-8.
    return json.dumps({"format": FORMAT, **fields}).encode()


def parse_json(data: bytes, file: Path | str) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise DamagedError(file, "not JSON") from None


def validated(stored: object, kind: type[Record], where: Path | str) -> Record:
    """Converts parsed JSON to `kind`, or raises an error that names the file and the key."""
    from pydantic import ValidationError

    try:
        record: Record = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedError(where, ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))) from None
    return record


@functools.cache
def _adapter(kind: type) -> "TypeAdapter[Any]":
    """Returns a validator, built on first use because most runs read few kinds of record or none."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
