"""What we know of one repo's open reports. It rereads only what changed, and puts what is ready on the agenda."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from resolverd.config.repos import Repo
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import QueuedReport, ReadyQueue
from resolverd.daemon.unsettled_files import UnsettledFiles
from resolverd.errors import ResolverdError, UnreadableError, explain
from resolverd.fixes.landing import journal
from resolverd.reports import outcome, policy
from resolverd.reports.folder import claim_file, index
from resolverd.reports.folder.files import Folder
from resolverd.reports.folder.markdown_copy import archive_late_markdown_copy, markdown_copy_path, refresh_markdown_copy
from resolverd.reports.folder.read import FiledReport, name_of, open_paths, read_report
from resolverd.reports.policy import Lane, Need, Wait
from resolverd.reports.report import Status
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import Stamp, is_recent, stamp

if TYPE_CHECKING:
    from resolverd.resolver.plan import MatchCache

_RETRY_SECONDS = 10
_NO_REPORT = "0" * 16


@dataclass(frozen=True, slots=True)
class _Seen:
    stamp: Stamp | None
    digest: str | None = None
    entry: index.IndexEntry | None = None


class OpenReports:
    def __init__(self, repo: Repo, ledger: Ledger, ready_queue: ReadyQueue, problems: ProblemLog) -> None:
        self.repo, self._ledger, self._ready_queue, self._problems = repo, ledger, ready_queue, problems
        self._seen: dict[str, _Seen] = {}
        self._look_again_at: dict[str, float] = {}
        self._held_until: dict[str, float] = {}
        self.unsettled = UnsettledFiles()

    @property
    def has_reports(self) -> bool:
        return bool(self._seen or self._look_again_at)

    def forget(self) -> None:
        self._seen.clear()
        self._look_again_at.clear()
        self.unsettled = UnsettledFiles()

    def entries(self) -> dict[str, index.IndexEntry]:
        return {name_of(path): seen.entry for path, seen in self._seen.items() if seen.entry}

    def due(self, now: float) -> list[str]:
        return [path for path, moment in self._look_again_at.items() if moment <= now]

    def hold(self, digest: str, until: float) -> None:
        """Keep a report that we could not write off the agenda for a while."""
        self._held_until[digest] = until

    def scan(self, folder: Folder) -> None:
        present = open_paths(folder)
        changed = [path for path in present if self._has_changed(folder, path)]
        twins = set(open_paths(folder, ".md")).difference(map(markdown_copy_path, present))
        self.look(folder, [*changed, *(self._seen.keys() - present), *twins, *claim_file.claim_paths(folder)])
        # Whoever takes the checkout's lock takes such a landing back, but no report may be left to do so.
        waiting = (self.repo.path, _NO_REPORT) in self._ready_queue.running or self._held_until.get(
            _NO_REPORT, 0
        ) > time.time()
        if self.repo.trusted and not waiting and journal.is_unfinished(self.repo.path):
            self._ready_queue.offer(QueuedReport((0, 0), "", self.repo.path, _NO_REPORT, Lane.RECIPE))

    def look(self, folder: Folder, paths: Iterable[str]) -> None:
        """Each path is a report's, a twin's or a claim's."""
        for path in paths:
            self._look_again_at.pop(path, None)
            try:
                if path.endswith(".md"):
                    self._look_at_twin(folder, path)
                elif digest := claim_file.digest_in(path):
                    self._look_at_claim(folder, digest)
                else:
                    self._look_at_report(folder, path)
            except (ResolverdError, OSError) as error:
                self.unsettled.forget(path)
                self._problems.report(folder.where(path), explain(error, folder.where(path)))
                if isinstance(error, OSError):
                    self._look_again_at[path] = time.time() + _RETRY_SECONDS

    def _has_changed(self, folder: Folder, path: str) -> bool:
        seen, status = self._seen.get(path), folder.status(path)
        return seen is None or status is None or seen.stamp != stamp(status)

    def _look_at_report(self, folder: Folder, path: str) -> None:
        before = self._seen.pop(path, _Seen(None)).digest
        if before:
            self._ready_queue.withdraw(self.repo.path, before, path)
        filed = self._read(folder, path)
        if filed:
            self._consider(folder, filed.report.digest, filed)
        if before and (filed is None or filed.report.digest != before):
            self._look_at_claim(folder, before)

    def _read(self, folder: Folder, path: str) -> FiledReport | None:
        status = folder.status(path)
        aged = stamp(status) if status and not is_recent(stamp(status)) else None
        if status:
            self._seen[path] = _Seen(aged)
        try:
            filed = read_report(folder, path)
        except UnreadableError:
            if status and self.unsettled.has_settled(path, status):
                raise
            return None
        self.unsettled.forget(path)
        self._problems.clear(folder.where(path))
        if filed:
            self._seen[path] = _Seen(aged, filed.report.digest, index.entry_for(folder, filed))
        return filed

    def _look_at_claim(self, folder: Folder, digest: str) -> None:
        """A claim matters by itself only when its report was overwritten, or went while its owner was dead."""
        if (self.repo.path, digest) in self._ready_queue.running or not (claim := claim_file.peek(folder, digest)):
            return
        path = claim.record.path if claim.record else ""
        if path and path not in self._seen and folder.status(path):
            self._look_at_report(folder, path)
        if path in self.unsettled.paths():
            self._look_again_at[claim_file.claim_path(digest)] = 0
        elif self._seen.get(path, _Seen(None)).digest != digest:
            self._consider(folder, digest, None)

    def _consider(self, folder: Folder, digest: str, filed: FiledReport | None) -> None:
        if (self.repo.path, digest) in self._ready_queue.running:
            return
        now, subject = time.time(), filed.path if filed else claim_file.claim_path(digest)
        claim = claim_file.peek(folder, digest)
        if (claim and claim.held) or self._held_until.get(digest, 0) > now:
            self._look_again_at[subject] = self._held_until.get(digest, 0)
            return
        self._held_until.pop(digest, None)
        record = claim.record if claim else None
        # Most runs from cron meet no report.
        from resolverd.resolver.next_step import survey

        found = survey(folder, self.repo, filed, record, self._ledger, now)
        # Whatever the report needs, a dead owner's commands must be ended and a spent claim removed.
        needs_clearing = claim and (found.progress is None or found.progress.owner)
        if found.need in (Need.WORK, Need.MOVE) or needs_clearing:
            self._offer(digest, filed, record, found.lane, found.plan.match_cache)
        elif isinstance(found.need, Wait):
            self._look_again_at[subject] = found.need.until
        elif filed and filed.report.status is Status.FAILED and outcome.notes_are_ours(filed.report):
            refresh_markdown_copy(folder, filed)
            # No event tells us of a file that a playbook's `exists` asks for.
            if filed.report.reason in outcome.UNTRIED and any(each.match.exists for each in self.repo.playbooks):
                self._look_again_at[subject] = now + _RETRY_SECONDS

    def _offer(
        self,
        digest: str,
        filed: FiledReport | None,
        record: claim_file.ClaimRecord | None,
        lane: Lane,
        match_cache: "MatchCache",
    ) -> None:
        if filed:
            rank, path = policy.rank(filed.report, filed.filed_at), filed.path
        elif record:
            rank, path = policy.rank(record.report, record.report.timestamp or record.progress.since), record.path
        elif any(seen.digest == digest for seen in self._seen.values()):
            return  # A claim with nothing in it, whose report has a ticket of its own.
        else:
            rank, path = (0, 0), ""
        self._ready_queue.offer(QueuedReport(rank, path, self.repo.path, digest, lane, match_cache))

    def _look_at_twin(self, folder: Folder, path: str) -> None:
        report_path, status = f"{path[:-3]}.json", folder.status(path)
        if folder.status(report_path):
            self.unsettled.forget(path)
            self._look_at_report(folder, report_path)
        elif status is None or archive_late_markdown_copy(folder, path):
            self.unsettled.forget(path)
        elif self.unsettled.has_settled(path, status):
            self._look_again_at[path] = time.time() + _RETRY_SECONDS
