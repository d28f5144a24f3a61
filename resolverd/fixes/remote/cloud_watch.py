"""Polls every cloud run within the shared rate limit, and dismisses the agents that are no longer wanted."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from resolverd import log
from resolverd.config.settings import CLOUD_KEY
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.remote.api import ApiError
from resolverd.fixes.remote.cloud_runs import DISMISSING, Charges, CloudRequest, CloudRuns, CloudStatus
from resolverd.fixes.remote.cursor import Cursor, check_deadlines
from resolverd.fixes.remote.cursor_errors import record_error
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
# `once` and `cancel` wait for this many tries at dismissing an agent. Further tries are left to a later process.
_BRIEF_TRIES = 3
# Between looks at whether a slow prompt has been answered.
_REPLY_GAP = 0.2


def poll_cloud_runs(
    state: StateDir,
    on_change: Callable[[Path, str], None],
    on_problem: Callable[[str], None],
    stop: threading.Event,
    only: str | None = None,
) -> tuple[float, list[CloudRequest]]:
    """Returns the time of the next poll, and the runs worth waiting for. `only` is one report's key."""
    runs, api_key = CloudRuns(state), inherited((CLOUD_KEY,)).get(CLOUD_KEY, "").strip()
    statuses = dict(runs.statuses.read_all(on_problem))
    # A run whose status cannot be read is left alone, since a new status would launch it again or forget its agent.
    unreadable = set(runs.statuses.names()).difference(statuses)
    pairs = [
        (request, statuses.get(name) or CloudStatus())
        for name, request in runs.requests.read_all(on_problem)
        if only in (None, request.key) and name not in unreadable
    ]
    next_at, awaited = math.inf, []
    for request, status in sorted(pairs, key=lambda pair: pair[1].polled_at):
        if stop.is_set():
            break
        watch = _CloudWatch(state, api_key, request, status, stop)
        if not api_key:
            due = watch.poll_without_key()
        elif _is_wanted(request, status):
            due = watch.poll()
        else:
            due = watch.dismiss()
        if watch.has_ended:
            on_change(Path(request.repo), request.path)
        next_at = min(next_at, due)
        awaited += [request] if due < math.inf and not watch.can_be_left else []
    return next_at, awaited


class _CloudWatch:
    """One poll of one run, under the poll lock. Each public method returns the time of the next poll."""

    def __init__(
        self, state: StateDir, api_key: str, request: CloudRequest, status: CloudStatus, stop: threading.Event
    ) -> None:
        self._runs, self._rate_limit, self._stop = CloudRuns(state), RateLimit(state, request.api_url), stop
        self._request, self._status = request, status
        left = (status.start_of(request) if status.began_at else time.time()) + request.timeout - time.time()
        self._cursor = Cursor(api_key, request, status, self._save, left)
        self.has_ended = self.can_be_left = False

    def poll(self) -> float:
        request, status, now = self._request, self._status, time.time()
        self._begin_turn_if_new()
        if status.is_over:
            return math.inf
        if self._cursor.awaits_reply:
            return now + _REPLY_GAP
        is_late, known_run = now > status.start_of(request) + request.timeout, status.run_id
        has_polled = self._due(now, is_urgent=is_late or (not status.run_id and not status.sends)) <= now
        if has_polled:
            try:
                with self._rate_limited():
                    self._cursor.advance(now)
            except ApiError as error:
                record_error(status, error)
        now = time.time()
        if not status.is_over and not self._cursor.awaits_reply:
            held_until = self._rate_limit.free_at(now) if self._rate_limit.is_held(now) else 0
            # A poll that only found the run's id has not yet seen its status.
            check_deadlines(request, status, now, held_until, polled=has_polled and known_run == status.run_id)
        if status.is_over and status.run_id and not status.failures and not self._rate_limit.is_held(now):
            known = self._runs.charges_of(request.agent_id)
            self._runs.charges.put(request.agent_id, Charges(known | self._cursor.charges()))
        if has_polled or status.is_over:
            self._save()
        self.has_ended = status.is_over
        return math.inf if status.is_over else min(self._due(now, is_urgent=False), now + 1)

    def poll_without_key(self) -> float:
        """Leaves the run to a process that has the API key, and ends it if none has polled by the deadline."""
        request, status = self._request, self._status
        is_unanswered = status.turn != DISMISSING and not status.is_final_for(request)
        if is_unanswered and time.time() > max(status.start_of(request), status.polled_at) + request.timeout:
            self._begin_turn_if_new()
            status.end(f"{CLOUD_KEY} is not set; put it in the env_file", "login")
            self._save()
            self.has_ended = True
        return math.inf

    def dismiss(self) -> float:
        request, status, now = self._request, self._status, time.time()
        if self._cursor.awaits_reply:
            return now + _REPLY_GAP
        if status.turn != DISMISSING:
            status.turn, status.failures = DISMISSING, 0
        is_done = not status.may_exist or now - request.asked_at > request.timeout + 7 * DAY
        if not is_done and self._due(now, is_urgent=True) <= now:
            try:
                with self._rate_limited():
                    is_done = self._cursor.dismiss(now)
            except ApiError as error:
                status.failures += _BRIEF_TRIES if error.status == 401 else 1
                if status.failures == _BRIEF_TRIES:
                    agent = request.agent_id
                    log.warning("cloud-agent-left", agent=agent, cause=str(error), effect="tried again later")
            self._save()
        if is_done:
            self._remove_branch()
            self._runs.forget(request.agent_id)
            return math.inf
        due = self._due(now, is_urgent=True)
        self.can_be_left = status.failures >= _BRIEF_TRIES or due > now + 15
        return due

    def _begin_turn_if_new(self) -> None:
        status, rounds = self._status, len(self._request.prompts)
        if status.turn == self._request.turn:
            return
        status.turn, status.is_over, status.failures = self._request.turn, False, 0
        status.trouble = status.obstacle = status.last_error = ""
        if status.round < rounds:
            status.earlier_runs += [status.run_id] if status.run_id else []
            status.round, status.run_id, status.status = rounds, "", ""
            status.sends, status.sent_at, status.is_absent = 0, 0, False
        status.began_at = time.time()
        self._save()

    def _due(self, now: float, *, is_urgent: bool) -> float:
        gap, status = self._request.poll_interval, self._status
        backoff = min(gap * 2 ** min(status.failures - 1, 20), _LONGEST_BACKOFF) if status.failures else 0
        return max(self._rate_limit.free_at(now, gap, is_urgent=is_urgent), min(status.polled_at, now) + backoff)

    @contextlib.contextmanager
    def _rate_limited(self) -> Iterator[None]:
        self._status.polled_at = time.time()
        self._rate_limit.spend(self._status.polled_at, self._request.poll_interval)
        try:
            yield
        except ApiError as error:
            if error.hold is not None and error.code != "usage_limit_exceeded":
                self._rate_limit.hold(time.time() + error.hold)
            raise
        if not self._cursor.awaits_reply:
            self._status.failures = 0

    def _save(self) -> None:
        self._runs.statuses.put(self._request.agent_id, self._status)

    def _remove_branch(self) -> None:
        repo = Path(self._request.repo)
        if self._request.owns_ref and (git_folder := git_dir(repo)):
            try:
                Origin(Git.at(repo, git_folder, self._stop, POLLER_GIT_TIMEOUT)).push("", self._request.ref)
            except ResolverdError as error:
                log.warning("branch-left", repo=repo, branch=self._request.ref, cause=str(error))


def _is_wanted(request: CloudRequest, status: CloudStatus) -> bool:
    """Whether the report's claim still names the agent. So the agent is dismissed however the report ends."""
    with contextlib.suppress(ResolverdError, OSError):
        if not (folder := open_folder(Path(request.folder), Path(request.repo))):
            return False
        with folder:
            claim, filed = peek(folder, request.digest), read_if_report(folder, request.path)
        report = filed.report if filed and filed.report.digest == request.digest else None
        if status.is_locked_out and report and time.time() - request.asked_at < DAY:
            return not report.status.finished or report.reason == Reason.UNAVAILABLE
        is_named = bool(claim and claim.record and claim.record.progress.stage.agent == request.agent_id)
        return is_named and not (report and report.status is Status.RESOLVED)
    return True  # A disk that cannot be read just now is no reason to throw a paid run away.
