"""Takes an errand one request further on Cursor's Cloud Agents API, version 1."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from resolverd.fixes.remote.api import Api, ApiError
from resolverd.fixes.remote.cloud_runs import CloudRequest, CloudStatus
from resolverd.reports.policy import WAITER_SECONDS

# Any other status, known or not, is live until the deadline.
_ENDED = ("FINISHED", "ERROR", "CANCELLED", "EXPIRED")
_THIS_REPOS = ("integration_not_connected", "repository_access")
_MOST_SENDS = 3
# After the deadline, as when a laptop wakes with no network yet.
_LAST_TRIES = 3


class Cursor:
    def __init__(self, api: Api, errand: CloudRequest, seen: CloudStatus, save: Callable[[], None]) -> None:
        self._api, self._errand, self._seen, self._save = api, errand, seen, save
        self._agent = f"v1/agents/{errand.agent_id}"

    def advance(self, now: float) -> None:
        seen = self._seen
        if seen.run_id:
            self._observe(self._api.ask("GET", f"{self._agent}/runs/{quote(seen.run_id, safe='')}"))
        elif seen.round == 1 and (not seen.sends or seen.is_absent):
            self._launch(now)
        elif seen.round == 1:
            self._attach()
        else:
            self._look_for_the_follow_up(now)

    def dismiss(self) -> bool:
        """Cancel, then archive. True when nothing is left to do."""
        seen = self._seen
        try:
            if seen.status in _ENDED or seen.is_cancelled:
                self._api.send("POST", f"{self._agent}/archive")
                return True
            if seen.run_id:
                self._api.send("POST", f"{self._agent}/runs/{quote(seen.run_id, safe='')}/cancel")
            else:  # A prompt whose reply was lost may have started one.
                seen.run_id = self._latest_run(self._api.ask("GET", self._agent))
                seen.is_cancelled = not seen.run_id
                return False
        except ApiError as error:
            # A cancelled run may take a moment to stop.
            if error.is_passing or error.status == 401 or error.code == "agent_busy":
                raise
            if seen.status in _ENDED or seen.is_cancelled or not seen.run_id:
                return True
        seen.is_cancelled = True
        return False

    def _launch(self, now: float) -> None:
        errand = self._errand
        body = {
            "agentId": errand.agent_id,
            "name": f"resolverd {errand.key[:8]}",
            "prompt": {"text": errand.prompts[0]},
            "repos": [{"url": errand.repository, "startingRef": errand.ref}],
            "workOnCurrentBranch": False,
            "autoCreatePR": False,
            **({"model": {"id": errand.model}} if errand.model else {}),
        }
        if made := self._send("v1/agents", body, now):
            self._seen.url = _text(made.get("agent"), "url")
            self._seen.run_id = _text(made.get("run"), "id")

    def _attach(self) -> None:
        try:
            agent = self._api.ask("GET", self._agent)
        except ApiError as error:
            if error.status != 404:
                raise
            self._seen.is_absent = True
        else:
            self._seen.url, self._seen.run_id = _text(agent, "url"), self._latest_run(agent)

    def _latest_run(self, agent: object) -> str:
        """The agent need not name it."""
        return _text(agent, "latestRunId") or next(iter(self._runs()), "")

    def _runs(self) -> list[str]:
        """The newest first."""
        runs = self._api.ask("GET", f"{self._agent}/runs?limit=100").get("items")
        if not isinstance(runs, list):
            raise ApiError(0, "its list of runs had no items")
        return [name for run in runs if (name := _text(run, "id"))]

    def _follow_up(self, now: float) -> None:
        """Its answer is not believed: only a run that the list then shows means that it arrived."""
        self._send(f"{self._agent}/runs", {"prompt": {"text": self._errand.prompts[-1]}}, now)

    def _look_for_the_follow_up(self, now: float) -> None:
        seen = self._seen
        new = [run for run in self._runs() if run not in seen.earlier_runs]
        timeout = min(max(15 * self._errand.poll_interval, 2), 120)
        if new:
            seen.run_id = new[0]
        elif abs(now - seen.sent_at) > timeout and seen.sends >= _MOST_SENDS:
            end(seen, f"a follow-up was sent {seen.sends} times, and never started a run")
        elif abs(now - seen.sent_at) > timeout:
            # At once: by our next turn, or after a restart, the run might have appeared after all.
            self._follow_up(now)

    def _send(self, path: str, body: object, now: float) -> dict[str, Any] | None:
        seen = self._seen
        before = seen.sends, seen.sent_at
        # On disk first: whatever becomes of us or of the reply, the next step looks before it sends again.
        seen.sends, seen.sent_at, seen.is_absent = seen.sends + 1, now, False
        self._save()
        try:
            return self._api.ask("POST", path, body)
        except ApiError as error:
            # Our id is taken, or a run is live: it did arrive, some time before.
            if error.status == 409 and error.code not in ("agent_archived", "usage_limit_exceeded"):
                seen.last_error = str(error)
                return None
            if not error.is_uncertain:
                seen.sends, seen.sent_at = before
            raise

    def _observe(self, run: Mapping[str, Any]) -> None:
        seen = self._seen
        seen.status = _text(run, "status").upper()
        if seen.status in _ENDED:
            git = run.get("git")
            branches = git.get("branches") if isinstance(git, dict) else None
            names = [name for each in branches if (name := _text(each, "branch"))] if isinstance(branches, list) else []
            # The branches are the agent's, so one from an earlier round still stands.
            seen.branch = names[-1] if names else seen.branch
            seen.result = _text(run, "result")[:64_000]
            end(seen, "" if seen.status == "FINISHED" else f"its run ended as {seen.status}")


def end(seen: CloudStatus, trouble: str, obstacle: str = "") -> None:
    seen.is_over, seen.trouble, seen.obstacle = True, trouble, obstacle


def take_refusal(seen: CloudStatus, error: ApiError) -> None:
    seen.failures, seen.last_error = seen.failures + 1, str(error)
    if error.code == "usage_limit_exceeded" or error.status == 402:
        end(seen, str(error), "quota")
    elif error.code in _THIS_REPOS:
        end(seen, f"{error}; give Cursor access to the repository", "set-up")
    elif error.status in (401, 403) and not error.is_passing:
        end(seen, f"{error}; check CURSOR_API_KEY", "login")
    # A run that has just been made may not be visible yet.
    elif not error.is_passing and not (error.status == 404 and seen.may_exist and seen.failures < _LAST_TRIES):
        end(seen, f"Cursor refused: {error}")


def check_deadlines(
    errand: CloudRequest, seen: CloudStatus, now: float, *, held_until: float, has_looked: bool
) -> None:
    """The last word goes to a look at the run, which may have finished while nobody was watching."""
    deadline = seen.start_of(errand) + errand.timeout
    # A single launch that is not found may be slow to show.
    is_refused = seen.is_unlaunched and (seen.failures or seen.sends > 1 or held_until > now)
    if is_refused:
        # Nothing is paid for, so the waiter is better off with a no.
        if max(now, held_until) > min(deadline, seen.start_of(errand) + WAITER_SECONDS - 60):
            end(seen, seen.last_error or "Cursor asked us to wait", "rate limit" if held_until > now else "network")
    elif now > deadline and (held_until > now or (has_looked and not 0 < seen.failures < _LAST_TRIES)):
        is_unexplained = not seen.failures and (seen.status or not seen.last_error)
        last = f"its status was {seen.status or 'not yet known'}" if is_unexplained else seen.last_error
        end(seen, f"it timed out after {errand.timeout:g} s ({last})")


def _text(holder: object, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""
