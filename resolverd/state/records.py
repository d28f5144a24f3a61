"""Small JSON records in state_dir/remote, kept apart from the ledger so that losing it costs no second paid run."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic

from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError, explain
from resolverd.util.stored import Record, read_record, write_record

FOLDER = "remote"


class RecordStore(Generic[Record]):
    """The records of one dataclass, each in a file NAME.KIND.json."""

    def __init__(self, state: StateDir, kind: str, record: type[Record]) -> None:
        self._state, self._suffix, self._record = state, f".{kind}.json", record

    def path(self, name: str) -> Path:
        return self._state.path / FOLDER / f"{name}{self._suffix}"

    def names(self) -> list[str]:
        try:
            files = os.listdir(self._state.path / FOLDER)
        except FileNotFoundError:
            return []
        return sorted(name.removesuffix(self._suffix) for name in files if name.endswith(self._suffix))

    def get(self, name: str) -> Record | None:
        """Returns None if there is no such record, and raises if there is one that cannot be read."""
        return read_record(self.path(name), self._record)

    def read_all(self, on_problem: Callable[[str], None] = lambda problem: None) -> Iterator[tuple[str, Record]]:
        """Yields each name and record. One that cannot be read is skipped, and its error given to `on_problem`."""
        for name in self.names():
            try:
                if record := self.get(name):
                    yield name, record
            except (ResolverdError, OSError) as error:
                on_problem(explain(error, self.path(name)))

    def put(self, name: str, record: Record) -> None:
        fields: Any = record
        self._state.folder(FOLDER)
        write_record(self.path(name), dataclasses.asdict(fields))

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)
