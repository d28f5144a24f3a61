"""The record of the pull request for one error. It outlives its reports, so that a refusal is remembered."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.repo_paths import first_path
from resolverd.reports.report import Report, short_hash
from resolverd.state.records import FOLDER, RecordStore
from resolverd.util import locks

# In `judged`, after a comment whose author's access GitHub would not tell. Older releases read the record key for key.
ACCESS_HIDDEN = "access-hidden"


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    # Closed without merging.
    REFUSED = "refused"


@dataclass
class ReviewRequest:
    """A `/resolverd` comment by somebody with write access."""

    id: str
    user: str
    text: str
    # For an inline comment: the file and its lines.
    where: str
    is_acknowledged: bool = False
    is_done: bool = False
    # We posted the acknowledgement, though the reply may have been lost.
    was_sent: bool = False


@dataclass(kw_only=True)
class Pull:
    repo: str
    key: str
    path: str
    digest: str
    # On GitHub: owner/name, our branch, and the one that it is to be merged into.
    repository: str
    branch: str
    base_branch: str
    local_branch: str
    base: str
    commit: str
    title: str
    body: str
    # How the fix stands, for the status comment.
    status: str
    # A hook or an agent made it, and so can be asked for more.
    is_steerable: bool
    # A person asked for the report again, so a PR closed before is no bar.
    overrules: bool = False
    # The poller has tried to publish this commit, whatever came of it.
    tried: str = ""
    pushed: str = ""
    # Somebody else's commits are on the branch, and ours does not follow from them.
    has_diverged: bool = False
    number: int = 0
    url: str = ""
    author: str = ""
    # Whose token we have, as our last new comment showed.
    commenter: str = ""
    state: PullState = PullState.OPEN
    merge_commit: str = ""
    # The merge is in the checkout.
    has_arrived: bool = False
    # Its report has ended some other way, and the status comment says so.
    is_dropped: bool = False
    trouble: str = ""
    failures: int = 0
    polled_at: float = 0
    # If the trouble is a rate limit: when that ends.
    held_until: float = 0
    # What `state_summary` was when the report's notes were last written.
    told: str = ""
    # The status comment's id, and the hash of its text.
    status_comment: int = 0
    posted: str = ""
    # See github.Pages.
    pages: dict[str, list[str]] = field(default_factory=dict)
    # The `/resolverd` comments that have been considered, and those among them that count as requests.
    judged: list[str] = field(default_factory=list)
    requests: list[ReviewRequest] = field(default_factory=list)

    @property
    def is_access_hidden(self) -> bool:
        return self.judged[-1:] == [ACCESS_HIDDEN]

    @property
    def state_summary(self) -> str:
        return f"{self.number} {self.state} {self.pushed == self.commit}"

    @property
    def is_over(self) -> bool:
        return self.is_dropped or self.state == PullState.REFUSED

    @property
    def next_request(self) -> ReviewRequest | None:
        waiting = (each for each in self.requests if each.is_acknowledged and not each.is_done)
        return next(waiting, None) if self.state == PullState.OPEN else None


class Pulls:
    """The stored pull requests. The runner and the poller both write them, so each write takes a lock."""

    def __init__(self, state: StateDir) -> None:
        self._state, self.store = state, RecordStore(state, "pull", Pull)

    def of(self, repo: Path, report: Report) -> Pull | None:
        return self.store.get(record_name(repo, report)) if (self._state.path / FOLDER).exists() else None

    def begin(self, name: str, pull: Pull) -> None:
        with self._locked():
            self.store.put(name, pull)

    @contextlib.contextmanager
    def editing(self, name: str) -> Iterator[Pull | None]:
        """Yields the record under the lock, and stores it afterwards."""
        with self._locked():
            yield (pull := self.store.get(name))
            if pull:
                self.store.put(name, pull)

    def move(self, old: Path, new: Path) -> None:
        """Gives a repo's pull requests its new path."""
        for name in [name for name, pull in self.store.read_all() if pull.repo == str(old)]:
            with self.editing(name) as pull:
                if pull:
                    pull.repo = str(new)

    def forget_if_dropped(self, name: str) -> None:
        with self._locked():
            if (pull := self.store.get(name)) and pull.is_dropped:
                self.store.remove(name)

    def _locked(self) -> contextlib.AbstractContextManager[None]:
        return locks.held(self._state.folder(FOLDER) / "pulls.lock")


def record_name(repo: Path, report: Report) -> str:
    return short_hash(str(first_path(repo)), fingerprint(report, repo))
