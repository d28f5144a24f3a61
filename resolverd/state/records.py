"""Small records in state_dir/remote. They are apart from the ledger, so that losing that costs no second run."""

import os
from pathlib import Path
from typing import Generic, TypeVar

from resolverd.config.state_dir import StateDir
from resolverd.util.stored import read_record, write_record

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
        return read_record(self.path(name), self._record)

    def put(self, name: str, record: Record) -> None:
        self._state.folder(FOLDER)
        write_record(self.path(name), record)

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)
