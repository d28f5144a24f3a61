"""The others who use a repo: reporters that file reports and wait, and a user with an editor."""

import contextlib
import fcntl
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soak.invariants import BrokenError, Invariant, require

FOLDER = ".cursor/error_reports"
FINISHED = ("resolved", "failed")
# How a reporter adds its entry to pending.json.
INDEX_METHODS = ("locking", "in place", "through tmp", "no entry")


@dataclass(frozen=True)
class Filing:
    """A report that the soak files, and the statuses that it may end with."""

    folder: Path
    name: str
    fields: dict[str, Any]
    outcomes: tuple[str, ...]

    def write(self, index_method: str) -> None:
        file = self.folder / "pending" / self.name
        file.write_text(json.dumps(self.fields | {"resolution_status": "pending"}))
        file.with_suffix(".md").write_text(f"# Report {self.fields['error_id']}\n\n**Status:** pending\n")
        if index_method != "no entry":
            _add_to_index(self.folder, {"error_id": self.fields["error_id"], "file_path": str(file)}, index_method)

    def status(self, if_absent: Invariant = Invariant.MISSING) -> str:
        return str(self.read(if_absent)["resolution_status"])

    def read(self, if_absent: Invariant, places: tuple[str, ...] = ("pending", "resolved")) -> dict[str, Any]:
        """Returns the report as a reporter finds it: by name, first in pending/ and then in resolved/."""
        for place in places:
            with contextlib.suppress(FileNotFoundError):
                return self._parse((self.folder / place / self.name).read_bytes())
        raise BrokenError(if_absent, f"{self.name} is in neither pending/ nor resolved/ of {self.folder}")

    def _parse(self, data: bytes) -> dict[str, Any]:
        try:
            found: dict[str, Any] = json.loads(data)
        except ValueError:
            raise BrokenError(Invariant.TORN, f"{self.name} holds {data[:80]!r}") from None
        require(found.get("error_id") == self.fields["error_id"], Invariant.LOST, f"{self.name} is another report")
        require(found | self.fields == found, Invariant.TORN, f"{self.name} lost some of its reporter's fields")
        status = str(found.get("resolution_status"))
        require(status in ("pending", "in_progress", *FINISHED), Invariant.TORN, f"{self.name} is {status}")
        require(status not in FINISHED or found.get("resolution_notes"), Invariant.TORN, f"{self.name} has no notes")
        return found


class User:
    """Adds a line to a file at each save, as an editor does: by writing a copy and renaming it."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.lines: list[str] = []

    def save(self) -> None:
        line, copy = f"# thought {len(self.lines)}", self.file.with_suffix(".swp")
        copy.write_text(f"{self.file.read_text()}{line}\n")
        copy.replace(self.file)
        self.lines.append(line)

    def check(self) -> None:
        lost = set(self.lines).difference(self.file.read_text().splitlines())
        require(not lost, Invariant.EDIT, f"{self.file} lacks {sorted(lost)[:5]}")


@contextlib.contextmanager
def repeating(action: Callable[[], object], every: float) -> Iterator[None]:
    """Repeats the action on a thread during the block. What it raises is raised at the block's end."""
    done = threading.Event()
    errors: list[Exception] = []

    def repeat() -> None:
        try:
            while not done.wait(every):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if errors:
            raise errors[0]


def _add_to_index(folder: Path, entry: dict[str, str], index_method: str) -> None:
    queue = folder / "pending.json"
    with contextlib.ExitStack() as held:
        if index_method == "locking":
            fcntl.flock(held.enter_context(open(folder / "pending.json.lock", "a")), fcntl.LOCK_EX)
        try:
            entries = json.loads(queue.read_bytes())
        except (FileNotFoundError, ValueError):
            entries = []
        target = folder / "pending.json.tmp" if index_method == "through tmp" else queue
        target.write_text(json.dumps([*entries, entry]))
        with contextlib.suppress(FileNotFoundError):  # Another careless reporter has renamed it.
            target.replace(queue)
