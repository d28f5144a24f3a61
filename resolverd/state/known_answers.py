"""Learns known answers from the archives, and puts them into words for a brief or for notes."""

import itertools
import os
import time
from collections.abc import Iterable, Iterator

from resolverd.config.builtin_playbooks import CHECKUP, SMOKE_MESSAGE
from resolverd.config.repos import Repo
from resolverd.errors import ResolverdError
from resolverd.redact import redact
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, archived_paths, name_of, read_if_report
from resolverd.reports.notes import NextStep, Notes, what_was_done
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.report import Report, Status, short_key
from resolverd.state.ledger.answers import Answer, bears_on
from resolverd.state.ledger.history import MOST_NAMES, History, HistoryEntry
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import stamp_of
from resolverd.util.text import one_line
from resolverd.util.times import DAY, format_time, parse_time

_MOST_ANSWERS = 3
# Seconds. A disk's clock may be this coarse.
_MARGIN = 2


def known_answers(ledger: Ledger, report: Report, key: str) -> list[str]:
    """Returns the resolutions of this error and of similar ones, for a fixer, which can judge what bears on it."""
    return [_describe_answer(each, one_line(each.entry.notes or "", 600)) for each in _find(ledger, report, key)]


def answers_in_short(ledger: Ledger, report: Report, key: str) -> list[str]:
    """Returns what mended this very error before, if anything did, in one line for the reporter."""
    fits = (each for each in _find(ledger, report, key) if bears_on(each, report.message))
    done = ((each, what_was_done(each.entry.notes or "")) for each in fits)
    return [_describe_answer(each, one_line(what, 240)) for each, what in done if what][:1]


def _find(ledger: Ledger, report: Report, key: str) -> list[Answer]:
    places = (report.affected_files, report.affected_modules)
    found = ledger.answers.find(report.message, places, limit=_MOST_ANSWERS, besides=key)
    # A slip in one call says nothing of another.
    return [each for each in found if not (each.entry.reason and each.entry.playbook == CHECKUP.name)]


def describe_recurrence(earlier: HistoryEntry) -> str:
    by = f"by {earlier.playbook}" if earlier.playbook else "by hand"
    when = format_time(earlier.finished_at or 0)
    name = f"{earlier.error_id} ({short_key(earlier.key)})"
    return f"Regressed: {name} was this error, resolved {by} at {when}. That did not hold."


def _describe_answer(answer: Answer, notes: str) -> str:
    entry = answer.entry
    where = one_line(os.path.basename(os.fsdecode(entry.repo)))
    return f"{entry.error_id} in {where} ({answer.likeness}; {answer.label}): {notes}"


def index_archives(repos: Iterable[Repo], history: History) -> None:
    """Learns from each changed archive, in trusted repos only: known answers go into other repos' briefs."""
    indexed_at = history.indexed_at()
    for repo in repos:
        stamp, since, now = stamp_of(f"{repo.report_folder}/{RESOLVED}"), indexed_at.get(str(repo.path), 0), time.time()
        if not repo.trusted or stamp is None or stamp[3] / 1e9 < since - _MARGIN <= now:
            continue
        try:
            if folder := open_folder(repo.report_folder, repo.path):
                with folder:
                    _index(repo, folder, history, since)
                history.note_indexed(repo.path, now)
        except (ResolverdError, OSError):
            continue  # The engine reports what cannot be read, and the next call tries again.


def learn(repo: Repo, filed: FiledReport, history: History) -> None:
    """Records a report and its outcome in the ledger. A resolution in a trusted repo becomes a known answer."""
    report = filed.report
    if report.message == SMOKE_MESSAGE:
        return
    # Once a report has been rewritten, its file no longer shows when it arrived.
    arrived_at = filed.arrived_at if report.status is Status.PENDING and not filed.archived else None
    key = history.record_seen(repo.path, report, arrived_at, filed.filed_at, written_at=filed.file.status.st_ctime)
    entry = history.of(key) if report.status is Status.RESOLVED and repo.trusted else None
    if entry is None or entry.status == Status.RESOLVED:
        return
    if entry.reason == Reason.CANCELLED and (entry.finished_at or 0) > filed.file.status.st_ctime:
        return  # It was undone after the file was read.
    # It cannot have been resolved before it was filed, nor after its file last changed.
    stated = max(parse_time(report.fields.get("resolved_at")) or filed.file.status.st_mtime, filed.filed_at)
    finished_at = min(stated, filed.file.status.st_ctime)
    # Times of resolving are often made up, so among reports that resolverd never claimed, the order of filing decides.
    earlier = (
        history.resolved_since(repo.path, entry.fingerprint, filed.filed_at - DAY) if entry.first_seen is None else []
    )
    playbook, proof = (report.resolver.get(name) for name in ("playbook", "proof"))
    by_resolverd = isinstance(playbook, str) and proof in list(Proof)
    outcome = Outcome(
        notes=Notes(NextStep.parse(report.resolver.get("next_step")), verbatim=redact(report.notes)),
        playbook=one_line(str(playbook)) if by_resolverd else None,
        proof=Proof(str(proof)) if by_resolverd else None,
        regression_of=next((each.key for each in earlier if each.filed_at < filed.filed_at), None),
    )
    history.remember(key, outcome, finished_at)


def _index(repo: Repo, folder: Folder, history: History, since: float) -> None:
    """Learns new reports in the order of filing. Each is read twice, so that a long archive is never all in memory."""
    new = filter(None, (read_if_report(folder, path) for path in _new_paths(repo, folder, history, since)))
    for _, path in sorted((filed.filed_at, filed.path) for filed in new):
        if filed := read_if_report(folder, path):
            learn(repo, filed, history)


def _new_paths(repo: Repo, folder: Folder, history: History, since: float) -> Iterator[str]:
    paths = archived_paths(folder)
    while batch := list(itertools.islice(paths, MOST_NAMES)):
        known = history.resolved_among(repo.path, list(map(name_of, batch)))
        for path in batch:
            if name_of(path) not in known or ((status := folder.status(path)) and status.st_ctime > since - _MARGIN):
                yield path
