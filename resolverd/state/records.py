"""Small records in state_dir/remote. They are apart from the ledger, so that losing that costs no second run."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Generic, TypeVar

from resolverd.config.state_dir import StateDir
from resolverd.errors import RefusedError
from resolverd.util.files import write_whole

FORMAT = 1
FOLDER = "remote"
Record = TypeVar("Record")


class RecordStore(Generic[Record]):
    def __init__(self, state: StateDir, kind: str, record: type[Record]) -> None:
        self._state, self._ending, self._record = state, f".{kind}.json", record

    def path(self, name: str) -> Path:
        return self._state.path / FOLDER / f"{name}{self._ending}"

    def names(self) -> list[str]:
        try:
            files = os.listdir(self._state.path / FOLDER)
        except FileNotFoundError:
            return []
        return sorted(name.removesuffix(self._ending) for name in files if name.endswith(self._ending))

    def get(self, name: str) -> Record | None:
        try:
            stored = json.loads(self.path(name).read_bytes())
            if stored.pop("format") > FORMAT:
                raise RefusedError(f"{self.path(name)}: written by a newer resolverd; upgrade this one")
            return self._record(**stored)
        except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def put(self, name: str, record: Record) -> None:
        fields: Any = record
        self._state.folder(FOLDER)
        write_whole(self.path(name), json.dumps({"format": FORMAT, **dataclasses.asdict(fields)}).encode())

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)
