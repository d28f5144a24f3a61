"""Reads one repo's open reports as they change, and puts those that need work on the ready queue."""

import contextlib
import math
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from resolverd import log
from resolverd.config.repos import Repo
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.daemon.report_matches import ReportMatches
from resolverd.daemon.unsettled_files import UnsettledFiles
from resolverd.daemon.waiting_notes import WaitingNotes
from resolverd.errors import DamagedError, ResolverdError, UnreadableError, explain
from resolverd.fixes.landing import journal
from resolverd.reports import outcome, policy
from resolverd.reports.folder import claim_file, index
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.markdown_copy import archive_late_markdown_copy, markdown_copy_path, refresh_markdown_copy
from resolverd.reports.folder.read import FiledReport, name_of, open_paths, read_report
from resolverd.reports.folder.review_copies import ensure_copy
from resolverd.reports.policy import Lane, Need, Wait
from resolverd.reports.report import Status
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import Stamp, is_recent, stamp

if TYPE_CHECKING:
    from resolverd.resolver.decision import Decision

_RETRY_SECONDS = 10
# The digest of a job that has no report, and only takes back an unfinished landing.
_NO_REPORT = "0" * 16


@dataclass(frozen=True, slots=True)
class _Seen:
    """A file as it was last read. `stamp` is None if it was too recent to trust."""

    stamp: Stamp | None
    digest: str | None = None
    entry: index.IndexEntry | None = None
    # Of its bytes, if it is a report.
    checksum: int | None = None


class OpenReports:
    def __init__(self, repo: Repo, ledger: Ledger, ready_queue: ReadyQueue, problems: ProblemLog) -> None:
        self.repo, self._ledger, self._ready_queue, self._problems = repo, ledger, ready_queue, problems
        self._seen: dict[str, _Seen] = {}
        self._reread_at: dict[str, float] = {}
        # For each report that is read again only in case such a file comes or goes: the files, within the repo.
        self.wanted_files: dict[str, list[str]] = {}
        self._held: dict[str, Wait] = {}
        self.matches = ReportMatches(repo)
        self.unsettled, self.waiting_notes = UnsettledFiles(), WaitingNotes(repo, ledger)
        # The digests of the old failures that a new fixer is not given.
        self._kept_from_fixers: set[str] = set()
        self._has_followed_move = False

    @property
    def has_any(self) -> bool:
        return bool(self._seen or self._reread_at)

    def forget(self) -> None:
        self._has_followed_move = False
        self._seen.clear()
        self._reread_at.clear()
        self.wanted_files.clear()
        self.matches = ReportMatches(self.repo)
        self.unsettled.clear()
        self.waiting_notes.clear()

    def entries(self) -> dict[str, index.IndexEntry]:
        """What pending.json should list, by file name."""
        return {name_of(path): seen.entry for path, seen in self._seen.items() if seen.entry}

    def due(self, now: float) -> list[str]:
        """The paths to read again now, even though they have not changed."""
        return [path for path, moment in self._reread_at.items() if moment <= now]

    def hold(self, digest: str, until: float, error: str) -> None:
        """Keeps a report off the ready queue for a while, after its worker raised an error."""
        # `once` never tries again: it names the error as it exits, and leaves the report as it was.
        self._held[digest] = Wait(until, _after_error(error) if math.isfinite(until) else "")

    def scan(self, folder: Folder) -> None:
        """Reads the reports that changed or vanished, the Markdown copies that have no report, and every claim."""
        present = open_paths(folder)
        changed = [path for path in present if self._has_changed(folder, path)]
        lone_copies = set(open_paths(folder, ".md")).difference(map(markdown_copy_path, present))
        self.read(folder, [*changed, *(self._seen.keys() - present), *lone_copies, *claim_file.claim_paths(folder)])
        # Any worker that locks the checkout takes an unfinished landing back, but no report may be left to start one.
        is_handled = self._is_running(_NO_REPORT) or self._hold_on(_NO_REPORT, time.time())
        if self.repo.trusted and not is_handled and journal.is_unfinished(self.repo.path):
            self._ready_queue.offer(QueuedReport((0, 0), "", self.repo.path, _NO_REPORT, Lane.CHECKS))

    def read(self, folder: Folder, paths: Iterable[str]) -> None:
        """Reads each path, which is that of a report, a Markdown copy or a claim."""
        logged = len(self._kept_from_fixers)
        for path in paths:
            self._reread_at.pop(path, None)
            try:
                if path.endswith(".md"):
                    self._read_markdown_copy(folder, path)
                elif digest := claim_file.digest_in(path):
                    self._read_claim(folder, digest)
                else:
                    self._read_report(folder, path)
            except DamagedError as error:
                # Its file is not watched, so no event will say that it has been restored.
                self._problems.report(error, str(error))
                self.waiting_notes.set_cause(path, _after_error(str(error)))
                self._reread_at[path] = time.time() + _RETRY_SECONDS
            except (ResolverdError, OSError) as error:
                self.unsettled.forget(path)
                self._problems.report(folder.where(path), explain(error, folder.where(path)))
                self.waiting_notes.set_cause(path, _after_error(explain(error, folder.where(path))))
                if isinstance(error, OSError):
                    self._reread_at[path] = time.time() + _RETRY_SECONDS
        if count := len(self._kept_from_fixers) - logged:
            effect = "they failed over an hour ago, so they go to a fixer only on `resolverd retry`"
            log.info("older-failures-wait", repo=self.repo.path, count=count, effect=effect)

    def _is_running(self, digest: str) -> bool:
        return (self.repo.path, digest) in self._ready_queue.running

    def _hold_on(self, digest: str, now: float) -> Wait | None:
        held = self._held.get(digest)
        return held if held and held.until > now else None

    def _has_changed(self, folder: Folder, path: str) -> bool:
        seen, status = self._seen.get(path), folder.status(path)
        if seen is None or status is None:
            return True
        if seen.stamp or not self._ready_queue.is_waiting(self.repo.path, seen.digest or ""):
            return seen.stamp != stamp(status)
        # It was queued while its stamp was too recent. Comparing it costs far less than deciding on it again.
        self._seen[path] = replace(seen, stamp=_if_trusted(status))
        with contextlib.suppress(ResolverdError, OSError):
            return not (file := folder.read(path, status.st_size)) or hash(file.data) != seen.checksum
        return True

    def _read_report(self, folder: Folder, path: str) -> None:
        self.wanted_files.pop(path, None)
        before = self._seen.pop(path, _Seen(None)).digest
        if before:
            self._ready_queue.withdraw(self.repo.path, before, path)
        filed = self.waiting_notes.note_read(folder, path, self._load(folder, path))
        if filed:
            self._queue_if_ready(folder, filed.report.digest, filed)
        else:
            self.matches.forget(path)
        if before and (filed is None or filed.report.digest != before):
            self._read_claim(folder, before)

    def _load(self, folder: Folder, path: str) -> FiledReport | None:
        """Returns None if the file is gone, is no report, or may still be being written."""
        status = folder.status(path)
        trusted_stamp = _if_trusted(status) if status else None
        if status:
            self._seen[path] = _Seen(trusted_stamp)
        try:
            filed = read_report(folder, path)
        except UnreadableError:
            if status and self.unsettled.has_settled(path, status):
                raise
            return None
        self.unsettled.forget(path)
        self._problems.clear(folder.where(path))
        if filed:
            entry = index.entry_for(folder, filed)
            self._seen[path] = _Seen(trusted_stamp, filed.report.digest, entry, hash(filed.file.data))
        return filed

    def _read_claim(self, folder: Folder, digest: str) -> None:
        """Queues a claim whose report was overwritten, or was removed while the claim's owner was dead."""
        if self._is_running(digest) or not (claim := claim_file.peek(folder, digest)):
            return
        path = claim.record.path if claim.record else ""
        if path and path not in self._seen and folder.status(path):
            self._read_report(folder, path)
        if path in self.unsettled:
            self._reread_at[claim_file.claim_path(digest)] = 0
        elif self._seen.get(path, _Seen(None)).digest != digest:
            self._queue_if_ready(folder, digest, None)

    def _queue_if_ready(self, folder: Folder, digest: str, filed: FiledReport | None) -> None:
        if self._is_running(digest):
            return
        now, subject = time.time(), filed.path if filed else claim_file.claim_path(digest)
        claim = claim_file.peek(folder, digest)
        if wait := Wait(0) if claim and claim.held else self._hold_on(digest, now):
            self._wait(subject, wait)
            return
        self._held.pop(digest, None)
        cache = self.matches.at_once(filed) if filed else None
        if filed and cache is None:
            rank = policy.rank(filed.report, filed.filed_at)
            self._ready_queue.offer(QueuedReport(rank, filed.path, self.repo.path, digest, Lane.MATCH))
            return
        record = claim.record if claim else None
        # Imported here, since most runs from cron meet no report.
        from resolverd.resolver.decision import decide
        from resolverd.resolver.gather import gather_facts
        from resolverd.resolver.moves import follow_move

        if not self._has_followed_move:
            follow_move(self.repo, self._ledger, at_work=True)
            self._has_followed_move = True
        decision = decide(gather_facts(folder, self.repo, filed, record, self._ledger, now, cache), now)
        if decision.is_kept_from_fixers:
            self._kept_from_fixers.add(digest)
        # Whatever the report needs, a dead owner's commands must be ended and a spent claim removed.
        needs_clearing = claim and (decision.progress is None or decision.progress.owner)
        if decision.need in (Need.WORK, Need.MOVE) or needs_clearing:
            self._offer(digest, filed, record, decision)
        elif isinstance(decision.need, Wait):
            self._wait(subject, decision.need)
            if filed and self.repo.trusted:
                ensure_copy(folder, filed)
        elif filed and filed.report.status is Status.FAILED and outcome.notes_are_ours(filed.report):
            refresh_markdown_copy(folder, filed)
            # No event tells us of a file that a playbook's `exists` asks for.
            wanted = [file for each in decision.plan.match_cache.matches for file in each.playbook.match.exists]
            if filed.report.reason in outcome.UNTRIED and wanted:
                self.wanted_files[subject] = wanted
                self._reread_at[subject] = now + _RETRY_SECONDS

    def _wait(self, path: str, wait: Wait) -> None:
        self._reread_at[path] = wait.until
        self.waiting_notes.set_cause(path, wait.why)

    def _offer(
        self, digest: str, filed: FiledReport | None, record: claim_file.ClaimRecord | None, decision: "Decision"
    ) -> None:
        if filed:
            rank, path = policy.rank(filed.report, filed.filed_at), filed.path
        elif record:
            rank, path = policy.rank(record.report, record.report.timestamp or record.progress.since), record.path
        elif any(seen.digest == digest for seen in self._seen.values()):
            return  # An empty claim, whose report is queued by itself.
        else:
            rank, path = (0, 0), ""
        plan, progress, report = decision.plan, decision.progress, (filed or record)
        matched = plan.next(progress) if decision.need is Need.WORK else None
        queued = QueuedReport(
            *(rank, path, self.repo.path, digest, decision.lane, plan.match_cache),
            error_id=report.report.error_id if report else "",
            fixer=matched.playbook.fixer if matched and decision.lane is Lane.FIXER else None,
            may_decline=matched is not None and plan.may_decline(progress),
        )
        self._ready_queue.offer(queued)

    def _read_markdown_copy(self, folder: Folder, path: str) -> None:
        report_path, status = f"{path[:-3]}.json", folder.status(path)
        if folder.status(report_path):
            self.unsettled.forget(path)
            self._read_report(folder, report_path)
        elif status is None or archive_late_markdown_copy(folder, path):
            self.unsettled.forget(path)
        elif self.unsettled.has_settled(path, status):
            self._reread_at[path] = time.time() + _RETRY_SECONDS


def _if_trusted(status: os.stat_result) -> Stamp | None:
    return None if is_recent(stamp(status)) else stamp(status)


def _after_error(error: str) -> str:
    return f"resolverd cannot work on this until an error is put right ({error})"
