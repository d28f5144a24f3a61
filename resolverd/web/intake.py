"""The HTTP intake: POST /report files a report, and GET /reports/{id} waits for its outcome."""

import contextlib
import dataclasses
import json
import math
import os
import re
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError, UsageError
from resolverd.operations.report_index import read_row
from resolverd.redact import redact
from resolverd.reporter.compose import compose, describe_repo
from resolverd.reporter.feedback import best_known_answer
from resolverd.reporter.filing import write_report
from resolverd.reporter.settings import settings_for
from resolverd.reporter.waiting import TICK_SECONDS, ReportLocation, poll_report
from resolverd.reports.folder.filing import require_writable_folder
from resolverd.reports.report import MAX_BYTES, dump_report, short_hash
from resolverd.util import jsonfile
from resolverd.util.text import one_line
from resolverd.util.worktrees import name_parts, repo_name
from resolverd.web.context import FRESH_SECONDS, WebContext
from resolverd.web.intake_body import Submission, read_submission

LONGEST_POLL = 300
_MINUTE = 60
_TOO_LARGE = "the report is over the 1 MiB limit; shorten its stack_trace"


class Intake:
    def __init__(self, context: WebContext) -> None:
        self._context = context
        # One filing at a time, so that a resend cannot overtake its original.
        self._lock = threading.Lock()
        self._recent: deque[float] = deque()

    async def report(self, request: Request) -> Response:
        started = time.monotonic()
        submission = read_submission(await read_body(request, MAX_BYTES))
        location = await run_in_threadpool(self._file, submission, request.headers.get("idempotency-key", ""))
        known = await run_in_threadpool(self._known_answer, location)
        location = await self._wait(location, started + submission.answer_wait_ms / 1000 - time.monotonic())
        return _json(_reply(location, known), 201, {"Location": f"/reports/{location.key}"})

    async def poll(self, request: Request) -> Response:
        try:
            seconds = float(request.query_params.get("wait", 0))
        except ValueError:
            seconds = math.nan
        if not seconds >= 0:
            raise HTTPException(422, "wait must be a number of seconds, 0 or more")
        found = await run_in_threadpool(self._context.find, request.path_params["id"])
        location = await self._wait(found.location, min(seconds, LONGEST_POLL))
        return _json(_reply(location, await run_in_threadpool(self._known_answer, location)))

    def _file(self, submission: Submission, idempotency_key: str) -> ReportLocation:
        repo = self._repo_named(submission.repo, submission.source_path)
        # The key shows in the file's name, so a resend is known for as long as its report is kept.
        tag = short_hash(idempotency_key)[:12] if idempotency_key else ""
        body_hash = short_hash(json.dumps(submission.model_dump(exclude={"answer_wait_ms"}), sort_keys=True))
        with self._lock:
            rows = self._context.index.rows([repo], []) if tag else []
            if earlier := [row for row in rows if f"_{tag}" in row.path]:
                found = read_row(repo, earlier[0]) or self._context.find(earlier[0].key)
                if found.filed.report.fields.get("idempotency") != body_hash:
                    raise HTTPException(422, "this Idempotency-Key was used for another report; use a new one")
                return found.location
            self._count_against_limit()
            try:
                return self._write(submission, repo, tag, body_hash)
            except UsageError as error:
                raise HTTPException(422, str(error)) from None

    def _write(self, submission: Submission, repo: Repo, tag: str, body_hash: str) -> ReportLocation:
        settings, wanted = settings_for(repo.path, repo.path), submission.error_id or ""
        require_writable_folder(repo.report_folder, repo.path)
        is_plain = bool(re.fullmatch(r"(?a)\w[\w.-]{0,99}", wanted)) and redact(wanted) == wanted
        keeps_id = is_plain and all(wanted not in (row.error_id, row.key) for row in self._context.rows())
        draft = submission.draft(describe_repo(repo.path), keeps_id=keeps_id)
        draft = dataclasses.replace(draft, extra={**draft.extra, "idempotency": body_hash}) if tag else draft
        report = compose(draft, settings, cwd=repo.path, source=repo.path, target=repo.path, tag=tag)
        if len(dump_report(report.fields)) > MAX_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return write_report(report, repo.path, settings)[0]

    def _repo_named(self, name: str, source: str) -> Repo:
        """The watched checkout of that name. A repo's name stands for the worktree of it that the sender is in."""
        for max_age in (FRESH_SECONDS, 0):  # It may have been cloned a moment ago.
            repos = self._context.repo_list(max_age=max_age).repos
            if max_age and Path(source) not in repos and os.path.isfile(f"{source}/.git"):
                continue
            if (own := repos.get(Path(source))) and own.main and own.path.is_dir() and name == repo_name(own.path):
                return own
            named = [repo for repo in repos.values() if name in (repo.label, repo.path.name) and repo.path.is_dir()]
            # A worktree's folder may have the name of a repo.
            if len(named := [repo for repo in named if repo.label == name] or named) > 1:
                raise HTTPException(422, f"{len(named)} watched repos are called {one_line(name, 80)}; rename one")
            if named:
                return named[0]
        names = ", ".join(sorted(repo.label for repo in repos.values())[:40]) or "none"
        raise HTTPException(404, f"no watched repo is called {one_line(redact(name), 80)!r}; there are: {names}")

    def _count_against_limit(self) -> None:
        now, most = time.monotonic(), self._context.setup().config.http.reports_per_minute
        while self._recent and now - self._recent[0] >= _MINUTE:
            self._recent.popleft()
        if len(self._recent) >= most:
            seconds = str(math.ceil(self._recent[0] + _MINUTE - now))
            why = f"over {most} reports in a minute (http.reports_per_minute); try again in {seconds} s"
            raise HTTPException(429, why, {"Retry-After": seconds})
        self._recent.append(now)

    def _known_answer(self, location: ReportLocation) -> str | None:
        # The report is filed, so a ledger that cannot be read must not turn the reply into an error.
        with contextlib.suppress(ResolverdError, OSError), self._context.ledger() as ledger:
            return best_known_answer(ledger, location)
        return None

    async def _wait(self, location: ReportLocation, seconds: float) -> ReportLocation:
        # On the event loop, so that any number may wait without taking the threads that file.
        with contextlib.suppress(ResolverdError):
            for seen in poll_report(location, seconds, poll_interval=2):
                location = seen
                if self._context.stopping.is_set():
                    break
                await anyio.sleep(0 if location.report.status.finished or seconds <= 0 else TICK_SECONDS)
        return location


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk if len(body) <= limit else b""
        # A little more is read and dropped, since a client that is still sending may never see the answer.
        if len(body) > limit and int(request.headers.get("content-length", 1 << 60)) > 16 * MAX_BYTES:
            break
    if len(body) > limit:
        raise HTTPException(413, _TOO_LARGE)
    return bytes(body)


def _reply(location: ReportLocation, known_answer: str | None) -> dict[str, Any]:
    report, (name, *worktree) = location.report, name_parts(location.repo)
    reply = {
        "error_id": report.error_id,
        "repo": name,
        "category": report.category,
        "severity": report.severity,
        "resolution_status": report.status.value,
        "resolution_notes": redact(report.notes),
    }
    optional = {"worktree": "".join(worktree), "known_answer": known_answer}
    return reply | {key: value for key, value in optional.items() if value}


def _json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(jsonfile.dump(value), status, headers, "application/json")
