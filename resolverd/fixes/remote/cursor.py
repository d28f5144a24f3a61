"""Takes a cloud run one step further on Cursor's Cloud Agents API, version 1."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from resolverd.fixes.remote.api import REQUEST_TIMEOUT, Api, ApiError, text_in
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudStatus
from resolverd.reports.policy import REPORTER_SECONDS

# Any other status, known or not, is live until the deadline.
_ENDED = ("FINISHED", "ERROR", "CANCELLED", "EXPIRED")
_MAX_SENDS = 3
# Failed polls allowed after the deadline, as when a laptop wakes with no network yet.
_LAST_TRIES = 3
# Cursor has been seen to take over 40 s to answer a launch. After the second figure, the poller sees to other work.
_PROMPT_TIMEOUT, _PROMPT_PATIENCE = 90, 2
# For a request, once the agent's time is up.
_SHORTEST_TIMEOUT = 4


@dataclass(frozen=True, slots=True)
class _SentPrompt:
    reply: Future[dict[str, Any]]
    sent_at: float
    # The status's `sends`, `sent_at` and `is_absent` before it.
    before: tuple[int, float, bool]


# By agent id, the prompts whose reply this process has yet to read. To any other process that reply is lost.
_unanswered: dict[str, _SentPrompt] = {}


class Cursor:
    """The API calls for one cloud run. Each updates `status`, which `save` stores."""

    def __init__(
        self, api_key: str, request: CloudRequest, status: CloudStatus, save: Callable[[], None], seconds_left: float
    ) -> None:
        self._request, self._status, self._save = request, status, save
        self._api, self._prompt_api = (
            Api(request.api_url, api_key, timeout=min(max(seconds_left, _SHORTEST_TIMEOUT), longest))
            for longest in (REQUEST_TIMEOUT, _PROMPT_TIMEOUT)
        )
        self._agent = f"v1/agents/{request.agent_id}"

    @property
    def awaits_reply(self) -> bool:
        """Whether a prompt is still on its way, so that no step can be taken."""
        sent = _unanswered.get(self._request.agent_id)
        return sent is not None and not sent.reply.done()

    def advance(self, now: float) -> None:
        status = self._status
        if self._read_reply():
            return
        if status.run_id:
            self._record_run(self._api.send_for_object("GET", f"{self._agent}/runs/{quote(status.run_id, safe='')}"))
        elif status.round == 1 and (not status.sends or status.is_absent):
            self._launch(now)
        elif status.round == 1:
            self._find_launched_run()
        else:
            self._find_or_send_follow_up(now)

    def charges(self) -> dict[str, float]:
        """Returns the dollars charged for each run, where Cursor says."""
        charges = {}
        # The call is in early access, and its `cost` is not in the API's description. A run's result stands without it.
        with contextlib.suppress(ApiError):
            runs = self._api.send_for_object("GET", f"{self._agent}/usage").get("runs")
            for run in runs if isinstance(runs, list) else []:
                match run:
                    case {"id": str(name), "cost": {"chargedCents": int(cents) | float(cents)}} if 0 <= cents < 1e9:
                        charges[name] = cents / 100
        return charges

    def dismiss(self, now: float) -> bool:
        """Takes one step of cancelling the run and archiving the agent. Returns True when nothing is left to do."""
        status = self._status
        with contextlib.suppress(ApiError):
            self._read_reply()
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
            # A launch whose reply was lost may yet start an agent, and a cancelled run may take a moment to stop.
            may_yet_start = not status.run_id and status.round == 1 and 0 <= now - status.sent_at < _PROMPT_TIMEOUT
            if error.is_transient or error.status == 401 or error.code == "agent_busy" or may_yet_start:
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
        self._send("v1/agents", body, now)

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
            self._send(f"{self._agent}/runs", {"prompt": {"text": self._request.prompts[-1]}}, now)

    def _send(self, path: str, body: object, now: float) -> None:
        status, reply = self._status, Future[dict[str, Any]]()
        sent = _SentPrompt(reply, now, (status.sends, status.sent_at, status.is_absent))
        # On disk first: whatever becomes of us or of the reply, the next step looks before it sends again.
        status.sends, status.sent_at, status.is_absent = status.sends + 1, now, False
        self._save()

        def post() -> None:
            try:
                reply.set_result(self._prompt_api.send_for_object("POST", path, body))
            except Exception as error:
                reply.set_exception(error)

        # Not an executor, whose threads would hold up resolverd's exit.
        threading.Thread(target=post, name="prompt", daemon=True).start()
        _unanswered[self._request.agent_id] = sent
        if wait([reply], _PROMPT_PATIENCE).done:
            self._read_reply()

    def _read_reply(self) -> bool:
        """Records the reply to our last prompt. Returns False if there is none, or another process has gone on."""
        status, sent = self._status, _unanswered.pop(self._request.agent_id, None)
        if sent is None or sent.sent_at != status.sent_at or status.run_id:
            return False
        try:
            made = sent.reply.result()
        except ApiError as error:
            # Our id is taken, or a run is live: it did arrive, some time before.
            if error.status == 409 and error.code not in ("agent_archived", "usage_limit_exceeded"):
                status.last_error = str(error)
                return True
            if not error.is_uncertain:
                status.sends, status.sent_at, status.is_absent = sent.before
            raise
        # Of a follow-up, only a run that the list then shows means that it arrived.
        if status.round == 1:
            status.url, status.run_id = text_in(made.get("agent"), "url"), text_in(made.get("run"), "id")
        return True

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
