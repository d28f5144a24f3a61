"""Filing and waiting through a resolverd's HTTP intake, for a reporter that cannot reach the folder."""

import contextlib
import dataclasses
import os
import time
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

import httpx
from platformdirs.unix import Unix

from resolverd.errors import ResolverdError, UsageError
from resolverd.reporter.compose import compose
from resolverd.reporter.filing import refuse_inside_playbook, require_allowed
from resolverd.reporter.infer import detect_target
from resolverd.reporter.models import Draft, Receipt
from resolverd.reporter.settings import settings_for
from resolverd.reporter.siblings import siblings_of, source_of
from resolverd.reports.report import short_hash
from resolverd.state.rate_limit import LONGEST_HOLD, hold_seconds
from resolverd.util import network
from resolverd.util.text import decode, one_line
from resolverd.util.worktrees import repo_name

# Proxies commonly close a request that is silent for a minute.
_LONG_POLL_SECONDS = 25
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Endpoint:
    """A client of one resolverd's HTTP intake."""

    _paused_until: ClassVar[dict[str, float]] = {}

    def __init__(self, url: str, token: str | None = None, timeout: float = 10, config: str | None = None) -> None:
        self._url, self._timeout = url.strip().rstrip("/").removesuffix("/report"), timeout
        try:
            parts = urlsplit(self._url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError:
            self._host = ""
        if not self._host or parts.scheme not in ("http", "https") or "@" in parts.netloc:
            raise UsageError("the endpoint is not a plain URL; give one such as http://127.0.0.1:8642")
        self._token = (token or os.environ.get("RESOLVERD_TOKEN") or self._local_token(config)).strip()
        if not (self._token.isascii() and self._token.isprintable() and self._token):
            raise UsageError(f"there is no token for {self._url}; set RESOLVERD_TOKEN to what its token_file holds")
        # A pause is also kept in a file, so that the next command obeys it too.
        self._pause_file = Unix("resolverd").user_cache_path / f"pause-{short_hash(self._url)}"

    def file(self, draft: Draft, cwd: Path) -> Receipt:
        refuse_inside_playbook()
        source = source_of(cwd)
        settings = settings_for(source, source)
        may_detect = draft.target is None and draft.may_detect and settings.auto_detect
        found = detect_target(draft, source, siblings_of(source), settings.mcp_server_mapping) if may_detect else None
        # The server finds our worktree, if it has it, by the source's path.
        own = repo_name(source)
        name = draft.target or (found[0] if found else own)
        # It is scrubbed here, before it crosses the network.
        report = compose(draft, settings, cwd=cwd.resolve(), source=source, target=source)
        if name not in (own, source.name):  # Only the target can turn reporting off, and the server checks that.
            settings = dataclasses.replace(settings, enabled=True)
        require_allowed(report, source, settings, is_automatic=draft.is_automatic)
        body = {**report.fields, "repo": name, "answer_wait_ms": 0}
        return self._request("POST", "/report", self._timeout, json=body, headers={"Idempotency-Key": report.error_id})

    def wait(self, error_id: str, timeout: float) -> Receipt:
        path, deadline = f"/reports/{quote(error_id, safe='')}", time.monotonic() + timeout
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), _LONG_POLL_SECONDS)
            receipt = self._request("GET", f"{path}?wait={seconds:.3f}", seconds + self._timeout)
            if receipt.status in ("resolved", "failed") or time.monotonic() >= deadline:
                return receipt
            time.sleep(0.2)  # A server that is stopping answers at once.

    def _request(
        self, method: str, path: str, timeout: float, json: object = None, headers: dict[str, str] | None = None
    ) -> Receipt:
        if (left := self._pause_left()) > 0:
            raise ResolverdError(f"{self._url} asked for a pause, so nothing was sent; try again in {left:.0f} s")
        try:
            response = network.request(
                method,
                self._url + path,
                os.environ,
                json=json,
                headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
                timeout=timeout,
                # A proxy named in the environment could not reach our loopback, and need not see the token.
                may_use_proxy=self._host not in _LOOPBACK,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = f"no answer ({one_line(str(error))}); check that resolverd runs there"
            raise ResolverdError(f"{self._url}: {why}") from None
        if response.status_code == 429:
            seconds = self._pause(hold_seconds(response.headers.get("retry-after"), time.time()))
            why = f"too many reports (429), so this was refused; try again in {seconds:.0f} s"
            raise ResolverdError(f"{self._url}: {why}")
        reply: Any = None
        with contextlib.suppress(ValueError):
            reply = response.json()
        reply = reply if isinstance(reply, dict) else {}
        if not response.is_success or "error_id" not in reply:
            why = one_line(str(reply.get("error") or "that is not resolverd's intake; check the URL"), 500)
            error_class = UsageError if response.is_client_error else ResolverdError
            raise error_class(f"{self._url}: {response.status_code}: {why}")
        return Receipt(
            **{key: str(reply.get(key) or "") for key in ("error_id", "category", "severity", "repo")},
            status=str(reply.get("resolution_status")),
            notes=str(reply.get("resolution_notes") or ""),
            known_answer=reply.get("known_answer"),
            file=f"{self._url}/reports/{quote(str(reply['error_id']), safe='')}",
        )

    def _pause(self, seconds: float) -> float:
        self._paused_until[self._url] = time.time() + seconds
        with contextlib.suppress(OSError):
            self._pause_file.parent.mkdir(parents=True, exist_ok=True)
            self._pause_file.write_text(str(time.time() + seconds))
        return seconds

    def _pause_left(self) -> float:
        until = self._paused_until.get(self._url, 0)
        with contextlib.suppress(OSError, ValueError):
            until = max(until, float(self._pause_file.read_text()))
        return left if (left := until - time.time()) <= LONGEST_HOLD else 0

    def _local_token(self, named_config: str | None) -> str:
        """This machine's own token, but only if the endpoint is the very address that its config listens on."""
        from resolverd.config.file import host_and_port, load_config

        with contextlib.suppress(ResolverdError, OSError):
            config = load_config(named_config)
            if self._host in _LOOPBACK and config.http.listen and host_and_port(config.http.listen)[1] == self._port:
                return decode(config.token_path.read_bytes())
        return ""
