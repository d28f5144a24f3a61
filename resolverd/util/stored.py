"""Reads and writes resolverd's own JSON records, each a dataclass with a `format` number."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from resolverd.errors import DamagedError, RefusedError
from resolverd.util.files import write_atomically

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 1
Record = TypeVar("Record")


def read_record(file: Path, kind: type[Record]) -> Record | None:
    """Returns None only if the file does not exist."""
    try:
        return parse_record(file.read_bytes(), kind, file)
    except FileNotFoundError:
        return None


def write_record(file: Path, record: Any) -> None:
    write_atomically(file, dump_record(record))


def dump_record(record: Any) -> bytes:
    # Not pydantic's JSON, which refuses the lone surrogates of a file name that is not UTF-8.
    return json.dumps({"format": FORMAT, **dataclasses.asdict(record)}).encode()


def parse_record(data: bytes, kind: type[Record], where: Path | str) -> Record:
    try:
        stored = json.loads(data)
    except (ValueError, RecursionError):
        raise DamagedError(where, "not JSON") from None
    if validated(stored, _Header, where).format > FORMAT:
        raise RefusedError(f"{where}: written by a newer resolverd; upgrade this one")
    return validated(stored, kind, where)


def validated(stored: object, kind: type[Record], where: Path | str) -> Record:
    """Converts parsed JSON to `kind`, or raises an error that names the file and the key."""
    from pydantic import ValidationError

    try:
        record: Record = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedError(where, ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))) from None
    return record


@dataclasses.dataclass(frozen=True)
class _Header:
    format: int


@functools.cache
def _adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
