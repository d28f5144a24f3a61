"""Keeps every errand moving, within the shared request budget, and clears up after those that are over."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from resolverd import log
from resolverd.config.settings import CLOUD_KEY
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.remote.api import PATIENCE, Api, ApiError
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudRuns, CloudStatus
from resolverd.fixes.remote.cursor import Cursor, check_deadlines, end, take_refusal
from resolverd.fixes.remote.origin import POLLER_GIT_TIMEOUT, Origin
from resolverd.fixes.workspace.git import Git
from resolverd.reports.folder.claim_file import peek
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.outcome import Reason
from resolverd.reports.report import Status
from resolverd.state.rate_limit import RateLimit
from resolverd.util.gitdir import git_dir
from resolverd.util.process.environment import inherited
from resolverd.util.times import DAY

_LONGEST_BACKOFF = 60
# `once` and `cancel` wait for this many tries at clearing up. The rest is for whoever comes later.
_BRIEF_TRIES = 3
# For an answer, once the agent's time is up.
_LEAST_PATIENCE = 4


@dataclass(frozen=True, slots=True)
class Outstanding:
    next_at: float
    # Those that are worth staying for.
    live: list[CloudRequest]


def tend_errands(
    state: StateDir, stop: threading.Event, on_news: Callable[[Path, str], None], only: str | None = None
) -> Outstanding:
    """The caller holds the lookout's lock. `only` is one report's key."""
    errands, key = CloudRuns(state), inherited((CLOUD_KEY,)).get(CLOUD_KEY, "").strip()
    pairs = [
        (each, errands.statuses.get(each.agent_id) or CloudStatus())
        for each in errands.all()
        if only in (None, each.key)
    ]
    next_at, live = math.inf, []
    for errand, seen in sorted(pairs, key=lambda pair: pair[1].polled_at):
        if stop.is_set():
            break
        watch = _Watch(state, key, errand, seen, stop)
        if not key:
            due = watch.do_without_key()
        elif _is_wanted(errand, seen):
            due = watch.tend()
        else:
            due = watch.clear_up()
        if watch.has_news:
            on_news(Path(errand.repo), errand.path)
        next_at = min(next_at, due)
        live += [errand] if due < math.inf and not watch.can_be_left else []
    return Outstanding(next_at, live)


class _Watch:
    def __init__(
        self, state: StateDir, key: str, errand: CloudRequest, seen: CloudStatus, stop: threading.Event
    ) -> None:
        self._errands, self._pace, self._stop = CloudRuns(state), RateLimit(state, errand.api_url), stop
        self._errand, self._seen = errand, seen
        left = (seen.start_of(errand) if seen.began_at else time.time()) + errand.timeout - time.time()
        api = Api(errand.api_url, key, timeout=min(max(left, _LEAST_PATIENCE), PATIENCE))
        self._cursor = Cursor(api, errand, seen, self._save)
        self.has_news = self.can_be_left = False

    def tend(self) -> float:
        errand, seen, now = self._errand, self._seen, time.time()
        if seen.turn != errand.turn:
            self._begin_turn()
        if seen.is_over:
            return math.inf
        is_late, known = now > seen.start_of(errand) + errand.timeout, seen.run_id
        has_looked = self._due(now, is_urgent=is_late or (not seen.run_id and not seen.sends)) <= now
        if has_looked and (error := self._request(lambda: self._cursor.advance(now))):
            take_refusal(seen, error)
        now = time.time()
        if not seen.is_over:
            held_until = self._pace.free_at(now) if self._pace.is_held(now) else 0
            # To find the run is not yet to have looked at it.
            check_deadlines(errand, seen, now, held_until=held_until, has_looked=has_looked and known == seen.run_id)
        if has_looked or seen.is_over:
            self._save()
        self.has_news = seen.is_over
        return math.inf if seen.is_over else min(self._due(now, is_urgent=False), now + 1)

    def do_without_key(self) -> float:
        """Another process may have it. If none has by the deadline, the report says so rather than wait for ever."""
        errand, seen = self._errand, self._seen
        is_unanswered = seen.turn >= 0 and not (seen.turn == errand.turn and seen.is_over)
        if is_unanswered and time.time() > max(seen.start_of(errand), seen.polled_at) + errand.timeout:
            if seen.turn != errand.turn:
                self._begin_turn()
            end(seen, f"{CLOUD_KEY} is not set; put it in the env_file", "login")
            self._save()
            self.has_news = True
        return math.inf

    def clear_up(self) -> float:
        errand, seen, now = self._errand, self._seen, time.time()
        if seen.turn >= 0:
            seen.turn, seen.failures = -1, 0
        done = [not seen.may_exist or now - errand.asked_at > errand.timeout + 7 * DAY]
        if not done[0] and self._due(now, is_urgent=True) <= now:
            if error := self._request(lambda: done.append(self._cursor.dismiss())):
                seen.failures += _BRIEF_TRIES if error.status == 401 else 1
                if seen.failures == _BRIEF_TRIES:
                    log.warning("cloud-agent-left", agent=errand.agent_id, cause=str(error), effect="tried again later")
            self._save()
        if any(done):
            self._remove_branch()
            self._errands.forget(errand.agent_id)
            return math.inf
        due = self._due(now, is_urgent=True)
        self.can_be_left = seen.failures >= _BRIEF_TRIES or due > now + 15
        return due

    def _begin_turn(self) -> None:
        seen, rounds = self._seen, len(self._errand.prompts)
        seen.turn, seen.is_over, seen.trouble, seen.obstacle, seen.failures = self._errand.turn, False, "", "", 0
        if seen.round < rounds:
            seen.earlier_runs += [seen.run_id] if seen.run_id else []
            seen.round, seen.run_id, seen.status, seen.sends, seen.sent_at, seen.is_absent = rounds, "", "", 0, 0, False
        seen.began_at, seen.last_error = time.time(), ""
        self._save()

    def _due(self, now: float, *, is_urgent: bool) -> float:
        gap, seen = self._errand.poll_interval, self._seen
        backoff = min(gap * 2 ** min(seen.failures - 1, 20), _LONGEST_BACKOFF) if seen.failures else 0
        return max(self._pace.free_at(now, gap, is_urgent=is_urgent), min(seen.polled_at, now) + backoff)

    def _request(self, step: Callable[[], None]) -> ApiError | None:
        self._seen.polled_at = time.time()
        self._pace.spend(self._seen.polled_at, self._errand.poll_interval)
        try:
            step()
        except ApiError as error:
            if error.hold is not None and error.code != "usage_limit_exceeded":
                self._pace.hold(time.time() + error.hold)
            return error
        self._seen.failures = 0
        return None

    def _save(self) -> None:
        self._errands.statuses.put(self._errand.agent_id, self._seen)

    def _remove_branch(self) -> None:
        repo = Path(self._errand.repo)
        if self._errand.owns_ref and (own := git_dir(repo)):
            try:
                Origin(Git.at(repo, own, self._stop, POLLER_GIT_TIMEOUT)).push("", self._errand.ref)
            except ResolverdError as error:
                log.warning("branch-left", repo=repo, branch=self._errand.ref, cause=str(error))


def _is_wanted(errand: CloudRequest, seen: CloudStatus) -> bool:
    """For as long as the report's claim names the agent. However the report ends, then, the agent is dismissed."""
    with contextlib.suppress(ResolverdError, OSError):
        if not (folder := open_folder(Path(errand.folder), Path(errand.repo))):
            return False
        with folder:
            claim, filed = peek(folder, errand.digest), read_if_report(folder, errand.path)
        report = filed.report if filed and filed.report.digest == errand.digest else None
        if seen.is_locked_out and report and time.time() - errand.asked_at < DAY:
            return not report.status.finished or report.reason == Reason.UNAVAILABLE
        is_named = bool(claim and claim.record and claim.record.progress.handle.get("agent") == errand.agent_id)
        return is_named and not (report and report.status is Status.RESOLVED)
    return True  # A disk that cannot be read just now is no reason to throw a paid run away.
