"""Records in a command's reports how its reporter saw it end, after resolverd had finished with them."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from resolverd.config.repos import Setup
from resolverd.errors import ResolverdError
from resolverd.operations.find import FoundReport, open_ledger
from resolverd.operations.report_editor import editing
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports import outcome
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import read_if_report
from resolverd.reports.notes import Item, NextStep, Notes, retry_passed, without_retry_caveat
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.report import Report, Status, short_key
from resolverd.resolver.runners.steps import quoted
from resolverd.util.text import last_lines

_CLAIM_SECONDS = 2


def record_retry(setup: Setup, at: ReportLocation, code: int, output: str) -> None:
    """Makes a finished report agree with a retry that its resolver did not wait for."""
    report, command = at.report, quoted(at.report.command)
    earlier, block = without_retry_caveat(report.notes), report.resolver
    body = earlier.partition("\n")[2] if outcome.notes_are_ours(report) and "next_step" in block else earlier
    if code:
        cause = f"{command} was run again after the fix below, and exited {code}."
        notes = Notes(NextStep.FETCH_PERSON, cause, tried=[Item("It printed:", last_lines(output))], done=[body])
    else:
        notes = Notes(
            NextStep.RETRY, done=[body] if report.status is Status.RESOLVED else (), proof=retry_passed(command)
        )
    playbook, leader = (
        value if isinstance(value := block.get(key), str) else None for key in ("playbook", "duplicate_of")
    )
    proof = Proof(block["proof"]) if block.get("proof") == Proof.REGRESSION_TEST else Proof.REPRODUCED
    result = Outcome(
        notes=notes,
        reason=Reason.NOT_FIXED if code else None,
        playbook=playbook,
        proof=None if code else proof,
        by=str(report.fields.get("resolved_by") or "resolverd"),
        duplicate_of=leader,
    )
    _finish(setup, at, result)


def close_reports(setup: Setup, reports: Sequence[ReportLocation]) -> list[str]:
    """Resolves open reports of a command that has just passed, and returns their short keys."""
    closed = []
    for at in reports:
        notes = Notes(NextStep.RETRY, done=[f"The fault is gone: {quoted(at.report.command)} has passed since."])
        with contextlib.suppress(ResolverdError):  # It is being worked on again.
            _finish(setup, at, Outcome(notes=notes, proof=Proof.CHECKED))
            closed.append(short_key(at.key))
    return closed


def _finish(setup: Setup, at: ReportLocation, result: Outcome) -> None:
    found = _found(setup, at.repo, at.path, at.report)
    with (
        editing(found, timeout=_CLAIM_SECONDS, if_busy="it is being worked on") as editor,
        open_ledger(setup) as ledger,
    ):
        if editor.report.status is not at.report.status:
            raise ResolverdError(f"{found.file}: it has become {editor.report.status} meanwhile")
        editor.write(outcome.finished(editor.report, result, time.time()))
        if ledger.history.of(found.key):
            ledger.history.finish(found.key, result, time.time())


def _found(setup: Setup, root: Path, path: str, report: Report) -> FoundReport:
    repo = setup.repo(setup.listings()[root])
    with open_folder(repo.report_folder, root) or contextlib.nullcontext() as folder:
        filed = read_if_report(folder, path) if folder else None
    if filed is None or filed.report.digest != report.digest:
        raise ResolverdError(f"{repo.report_folder / path}: the report has moved or gone meanwhile")
    return FoundReport(repo, filed)
