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
from resolverd.reporter.filing import admit, refuse_a_loop
from resolverd.reporter.infer import detect
from resolverd.reporter.models import Draft, Receipt
from resolverd.reporter.settings import settings_for
from resolverd.reporter.siblings import siblings_of, source_of
from resolverd.reports.report import short_hash
from resolverd.state.rate_limit import LONGEST_HOLD, hold_seconds
from resolverd.util.text import decode, one_line

# Proxies commonly close a request that is silent for a minute.
_LONG_POLL = 25
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Endpoint:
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
        # So that the next run of a command keeps away too.
        self._pause_file = Unix("resolverd").user_cache_path / f"pause-{short_hash(self._url)}"

    def file(self, draft: Draft, cwd: Path) -> Receipt:
        refuse_a_loop()
        source = source_of(cwd)
        rules = settings_for(source, source)
        may_detect = draft.target is None and draft.may_detect and rules.auto_detect
        found = detect(draft, source, siblings_of(source), rules.mcp_server_mapping) if may_detect else None
        name = draft.target or (found[0] if found else source.name)
        # It is scrubbed here, before it crosses the network.
        report = compose(
            draft, cwd=cwd.resolve(), source=source, target=source, trace_limit=rules.max_stack_trace_length
        )
        admit(
            report,
            source,
            rules if name == source.name else dataclasses.replace(rules, enabled=True),
            is_automatic=draft.is_automatic,
        )
        body = {**report.fields, "repo": name, "answer_wait_ms": 0}
        return self._ask("POST", "/report", self._timeout, json=body, headers={"Idempotency-Key": report.error_id})

    def wait(self, error_id: str, timeout: float) -> Receipt:
        give_up = time.monotonic() + timeout
        while True:
            seconds = min(max(give_up - time.monotonic(), 0), _LONG_POLL)
            seen = self._ask("GET", f"/reports/{quote(error_id, safe='')}?wait={seconds:.3f}", seconds + self._timeout)
            if seen.status in ("resolved", "failed") or time.monotonic() >= give_up:
                return seen
            time.sleep(0.2)  # A server that is stopping answers at once.

    def _ask(
        self, method: str, path: str, timeout: float, json: object = None, headers: dict[str, str] | None = None
    ) -> Receipt:
        if (left := self._pause_left()) > 0:
            raise ResolverdError(f"{self._url} asked for a pause, so nothing was sent; try again in {left:.0f} s")
        try:
            response = httpx.request(
                method,
                self._url + path,
                json=json,
                headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
                timeout=timeout,
                # A proxy named in the environment could not reach our loopback, and need not see the token.
                trust_env=self._host not in _LOOPBACK,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ResolverdError(
                f"{self._url}: no answer ({one_line(str(error))}); check that resolverd runs there"
            ) from None
        said: Any = None
        with contextlib.suppress(ValueError):
            said = response.json()
        said = said if isinstance(said, dict) else {}
        if response.status_code == 429:
            seconds = self._pause(hold_seconds(response.headers.get("retry-after"), time.time()))
            raise ResolverdError(
                f"{self._url}: too many reports (429), so this was refused; try again in {seconds:.0f} s"
            )
        if not response.is_success or "error_id" not in said:
            why = one_line(str(said.get("error") or "that is not resolverd's intake; check the URL"), 500)
            raise (UsageError if response.is_client_error else ResolverdError)(
                f"{self._url}: {response.status_code}: {why}"
            )
        return Receipt(
            **{key: str(said.get(key) or "") for key in ("error_id", "category", "severity", "repo")},
            status=str(said.get("resolution_status")),
            notes=str(said.get("resolution_notes") or ""),
            known_answer=said.get("known_answer"),
            file=f"{self._url}/reports/{quote(str(said['error_id']), safe='')}",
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
        """Only for the very address that this machine's config listens on."""
        from resolverd.config.file import host_and_port, load_config

        with contextlib.suppress(ResolverdError, OSError):
            config = load_config(named_config)
            if self._host in _LOOPBACK and config.http.listen and host_and_port(config.http.listen)[1] == self._port:
                return decode(config.token_path.read_bytes())
        return ""
