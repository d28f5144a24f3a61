"""How `resolverd exec` runs its command again for whoever resolves its report, who may not run that command.

It holds a locked file beside the claims for as long as it waits. The resolver asks by making a second file, and the
answer is a third. Nothing passes but the question, an exit code and output, so neither side can make the other run
anything new.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from resolverd.reports.folder.directories import locks_path
from resolverd.util import locks
from resolverd.util.files import write_atomically


@dataclass(frozen=True)
class Retried:
    code: int
    # The end of it, scrubbed.
    output: str


@dataclass(frozen=True)
class RetryOffer:
    _lock: Path

    @classmethod
    def find(cls, repo: Path, digest: str) -> "RetryOffer | None":
        lock = f"{locks_path(repo)}/retry-{digest}"
        return offer if os.access(lock, os.F_OK) and (offer := cls(Path(lock))).stands else None

    @classmethod
    @contextlib.contextmanager
    def made(cls, repo: Path, digest: str) -> Iterator["RetryOffer"]:
        folder = Path(locks_path(repo) or repo / ".git/resolverd")
        folder.mkdir(mode=0o700, exist_ok=True)
        offer = cls(folder / f"retry-{digest}")
        try:
            with locks.held(offer._lock):
                yield offer
        finally:
            for file in (offer._lock, offer._question, offer._answer):
                file.unlink(missing_ok=True)

    @property
    def stands(self) -> bool:
        with contextlib.suppress(OSError), self._lock.open("rb") as file:
            return locks.is_held(file.fileno())
        return False

    # The resolver's side.

    def ask(self) -> str:
        """Returns a mark that the answer will bear, since a slow retry may yet answer an earlier question."""
        mark = os.urandom(8).hex()
        write_atomically(self._question, mark.encode())
        return mark

    def answer(self, mark: str) -> Retried | None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            return Retried(**json.loads(self._answer.read_bytes())[mark])
        return None

    def stop_asking(self) -> None:
        self._question.unlink(missing_ok=True)

    # The reporter's side.

    def take_question(self) -> str | None:
        """Returns its mark, if a retry has been asked for since the last call."""
        with contextlib.suppress(FileNotFoundError):
            mark = self._question.read_text()
            self._question.unlink()
            return mark
        return None

    def give(self, mark: str, retried: Retried) -> None:
        write_atomically(self._answer, json.dumps({mark: asdict(retried)}).encode())

    @property
    def _question(self) -> Path:
        return self._lock.with_suffix(".question")

    @property
    def _answer(self) -> Path:
        return self._lock.with_suffix(".answer")
