"""One report, handed to a worker, with all that the worker needs."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from resolverd.config.repos import Repo
from resolverd.reports.folder.files import Folder
from resolverd.reports.policy import Lane
from resolverd.resolver.plan import MatchCache
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.notifications.events import OutboxWriter
from resolverd.util.locks import OwnedLock

if TYPE_CHECKING:
    from resolverd.checkup.finding import Examination
    from resolverd.resolver.runners.checkup_process import Question


class StopToken:
    """Tells a job's commands to end: the daemon is stopping, its worktree is gone, or `cancel` has left a request."""

    def __init__(self, shutdown: threading.Event, request: Path, worktree: Path | None = None) -> None:
        self._shutdown, self._request, self._worktree = shutdown, request, worktree
        # Turned off for a landing, which is over sooner than it could be rolled back and rebuilt.
        self.cancellable = True

    @property
    def cancelled(self) -> bool:
        return self.cancellable and os.access(self._request, os.F_OK)

    @property
    def has_lost_worktree(self) -> bool:
        return self._worktree is not None and not os.access(f"{self._worktree}/.git", os.F_OK)

    def is_set(self) -> bool:
        return self._shutdown.is_set() or self.cancelled or self.has_lost_worktree

    def forget_request(self) -> None:
        self._request.unlink(missing_ok=True)


@dataclass(frozen=True)
class Backlog:
    """The repo's reports that are next in the CHECKUP lane, whose workers take turns. Empty in any other lane."""

    paths: Sequence[str] = ()
    # What was found for them ahead of their turns, and until when it holds, by the monotonic clock.
    examined: "dict[Question, tuple[Examination, float]]" = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Job:
    repo: Repo
    folder: Folder
    # Of the report's file, within the folder.
    path: str
    digest: str
    key: str
    lane: Lane
    match_cache: MatchCache | None
    # Held on the job's behalf, in every lane that runs commands. A code change gives it up once it has its snapshot.
    checkout: OwnedLock | None
    ledger: Ledger
    outbox_writer: OutboxWriter
    stop: StopToken
    backlog: Backlog

    def release_checkout(self) -> None:
        if self.checkout:
            self.checkout.record_owner(0)
            self.checkout.close()
