"""Takes a cloud run one step further on Cursor's Cloud Agents API, version 1."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from resolverd.fixes.remote.api import Api, ApiError, text_in
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudStatus
from resolverd.reports.policy import REPORTER_SECONDS

# Any other status, known or not, is live until the deadline.
_ENDED = ("FINISHED", "ERROR", "CANCELLED", "EXPIRED")
_REPO_ACCESS_CODES = ("integration_not_connected", "repository_access")
_MAX_SENDS = 3
# Failed polls allowed after the deadline, as when a laptop wakes with no network yet.
_LAST_TRIES = 3


class Cursor:
    """The API calls for one cloud run. Each updates `status`, which `save` stores."""

    def __init__(self, api: Api, request: CloudRequest, status: CloudStatus, save: Callable[[], None]) -> None:
        self._api, self._request, self._status, self._save = api, request, status, save
        self._agent = f"v1/agents/{request.agent_id}"

    def advance(self, now: float) -> None:
        status = self._status
        if status.run_id:
            self._record_run(self._api.send_for_object("GET", f"{self._agent}/runs/{quote(status.run_id, safe='')}"))
        elif status.round == 1 and (not status.sends or status.is_absent):
            self._launch(now)
        elif status.round == 1:
            self._find_launched_run()
        else:
            self._find_or_send_follow_up(now)

    def dismiss(self) -> bool:
        """Takes one step of cancelling the run and archiving the agent. Returns True when nothing is left to do."""
        status = self._status
        try:
            if status.status in _ENDED or status.is_cancelled:
                self._api.send("POST", f"{self._agent}/archive")
                return True
            if status.run_id:
                self._api.send("POST", f"{self._agent}/runs/{quote(status.run_id, safe='')}/cancel")
            else:  # A prompt whose reply was lost may have started one.
                status.run_id = self._latest_run(self._api.send_for_object("GET", self._agent))
                status.is_cancelled = not status.run_id
                return False
        except ApiError as error:
            # A cancelled run may take a moment to stop.
            if error.is_transient or error.status == 401 or error.code == "agent_busy":
                raise
            if status.status in _ENDED or status.is_cancelled or not status.run_id:
                return True
        status.is_cancelled = True
        return False

    def _launch(self, now: float) -> None:
        request = self._request
        body = {
            "agentId": request.agent_id,
            "name": f"resolverd {request.key[:8]}",
            "prompt": {"text": request.prompts[0]},
            "repos": [{"url": request.repository, "startingRef": request.ref}],
            "workOnCurrentBranch": False,
            "autoCreatePR": False,
            **({"model": {"id": request.model}} if request.model else {}),
        }
        if made := self._send("v1/agents", body, now):
            self._status.url = text_in(made.get("agent"), "url")
            self._status.run_id = text_in(made.get("run"), "id")

    def _find_launched_run(self) -> None:
        try:
            agent = self._api.send_for_object("GET", self._agent)
        except ApiError as error:
            if error.status != 404:
                raise
            self._status.is_absent = True
        else:
            self._status.url, self._status.run_id = text_in(agent, "url"), self._latest_run(agent)

    def _latest_run(self, agent: object) -> str:
        """Returns the id of the agent's latest run, which the API's agent object does not always give."""
        return text_in(agent, "latestRunId") or next(iter(self._runs()), "")

    def _runs(self) -> list[str]:
        """Returns the ids of the agent's runs, newest first."""
        runs = self._api.send_for_object("GET", f"{self._agent}/runs?limit=100").get("items")
        if not isinstance(runs, list):
            raise ApiError(0, "its list of runs had no items")
        return [name for run in runs if (name := text_in(run, "id"))]

    def _find_or_send_follow_up(self, now: float) -> None:
        status = self._status
        new = [run for run in self._runs() if run not in status.earlier_runs]
        timeout = min(max(15 * self._request.poll_interval, 2), 120)
        is_overdue = abs(now - status.sent_at) > timeout
        if new:
            status.run_id = new[0]
        elif is_overdue and status.sends >= _MAX_SENDS:
            status.end(f"a follow-up was sent {status.sends} times, and never started a run")
        elif is_overdue:
            # Sent straight after the list was read, since by the next poll the run might have appeared after all.
            # The reply is ignored: only a run that the list then shows means that the prompt arrived.
            self._send(f"{self._agent}/runs", {"prompt": {"text": self._request.prompts[-1]}}, now)

    def _send(self, path: str, body: object, now: float) -> dict[str, Any] | None:
        status = self._status
        before = status.sends, status.sent_at
        # On disk first: whatever becomes of us or of the reply, the next step looks before it sends again.
        status.sends, status.sent_at, status.is_absent = status.sends + 1, now, False
        self._save()
        try:
            return self._api.send_for_object("POST", path, body)
        except ApiError as error:
            # Our id is taken, or a run is live: it did arrive, some time before.
            if error.status == 409 and error.code not in ("agent_archived", "usage_limit_exceeded"):
                status.last_error = str(error)
                return None
            if not error.is_uncertain:
                status.sends, status.sent_at = before
            raise

    def _record_run(self, run: Mapping[str, Any]) -> None:
        status = self._status
        status.status = text_in(run, "status").upper()
        if status.status in _ENDED:
            git = run.get("git")
            branches = git.get("branches") if isinstance(git, dict) else None
            # The branches are the agent's, so one from an earlier round still stands.
            for each in branches if isinstance(branches, list) else []:
                status.branch = text_in(each, "branch") or status.branch
            status.result = text_in(run, "result")[:64_000]
            status.end("" if status.status == "FINISHED" else f"its run ended as {status.status}")


def record_error(status: CloudStatus, error: ApiError) -> None:
    status.failures, status.last_error = status.failures + 1, str(error)
    if error.code == "usage_limit_exceeded" or error.status == 402:
        status.end(str(error), "quota")
    elif error.code in _REPO_ACCESS_CODES:
        status.end(f"{error}; give Cursor access to the repository", "set-up")
    elif error.status in (401, 403) and not error.is_transient:
        status.end(f"{error}; check CURSOR_API_KEY", "login")
    # A run that has just been made may not be visible yet.
    elif not error.is_transient and not (error.status == 404 and status.may_exist and status.failures < _LAST_TRIES):
        status.end(f"Cursor refused: {error}")


def check_deadlines(request: CloudRequest, status: CloudStatus, now: float, held_until: float, polled: bool) -> None:
    """Ends a run that is out of time, but only after a poll: it may have finished while resolverd was down."""
    deadline = status.start_of(request) + request.timeout
    # A single launch that is not found may be slow to show.
    if status.is_unlaunched and (status.failures or status.sends > 1 or held_until > now):
        # Nothing is paid for, so the reporter is better off with a prompt failure.
        if max(now, held_until) > min(deadline, status.start_of(request) + REPORTER_SECONDS - 60):
            status.end(status.last_error or "Cursor asked us to wait", "rate limit" if held_until > now else "network")
    elif now > deadline and (held_until > now or (polled and not 0 < status.failures < _LAST_TRIES)):
        is_unexplained = not status.failures and (status.status or not status.last_error)
        last = f"its status was {status.status or 'not yet known'}" if is_unexplained else status.last_error
        status.end(f"it timed out after {request.timeout:g} s ({last})")
