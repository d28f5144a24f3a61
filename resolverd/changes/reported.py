"""Which of the checks' many failures are the ones that a report is about."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.changes.evidence import cleaned, files_in, is_telling, runs_of, words_of
from resolverd.reports.report import Report
from resolverd.triage.model import BROKEN_SUITE, Diagnostic
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import Kind

_OF_LINT = re.compile(r"(?i)lint|ruff|flake8|format")


@dataclass(frozen=True, slots=True)
class Reported:
    failures: Sequence[Diagnostic]
    # The report quotes them. Otherwise they are only the likeliest.
    is_certain: bool


def find_reported(report: Report, failures: Sequence[Diagnostic]) -> Reported:
    """A trace may hold the whole log, so the message has the first word."""
    message, everything = cleaned(report.message), cleaned(f"{report.message}\n{report.trace}")
    files = files_in(" ".join([everything, *report.affected_files]))
    for text in map(_Text, (message, everything)):
        quoted = [each for each in failures if text.names_the_test(each) or text.quotes(each, files)]
        if quoted:
            return Reported([each for each in quoted if text.has_its_line(each, quoted)], is_certain=True)
    scores = [text.likeness(each, files) for each in failures]
    best = max(scores, default=0)
    return Reported([each for each, score in zip(failures, scores, strict=True) if score == best > 0], is_certain=False)


class _Text:
    def __init__(self, text: str) -> None:
        self._text, words = text, words_of(text)
        self._spaced, self._runs = f" {' '.join(words)} ", set(runs_of(words, 3))
        # Enough of a message that a longer one which holds it is the same error.
        self._is_telling = any(map(is_telling, self._runs))

    def names_the_test(self, failure: Diagnostic) -> bool:
        name = re.split("::| > | \u203a ", failure.test or "")[-1]
        name = name.rpartition(".")[2] if failure.tool == "unittest" else name
        stem = name.partition("[")[0]
        # With no parameters given, every case of the test is meant.
        wanted = name if f"{stem}[" in self._text else stem
        is_distinct = ("_" in stem or " " in stem) and stem != BROKEN_SUITE
        return is_distinct and bool(re.search(rf"(?<!\w){re.escape(wanted)}(?![\w]|\.py)", self._text))

    def quotes(self, failure: Diagnostic, files: set[str]) -> bool:
        # A test's message is often too short to mean anything without the exception's type.
        words = words_of(failure.headline)
        words = words if len(words) > 3 else words_of(f"{failure.code or ''} {failure.headline}")
        is_there = not files or not failure.path or bool(files & _files_of(failure))
        spaced = f" {' '.join(words)} "
        return is_there and len(words) > 1 and (spaced in self._spaced or (self._is_telling and self._spaced in spaced))

    def has_its_line(self, failure: Diagnostic, among: Sequence[Diagnostic]) -> bool:
        """Of the same error several times in a file, the report may point at one."""
        if failure.test or self._points_at(failure):
            return True
        twins = (each for each in among if each.path == failure.path and each.headline == failure.headline)
        return not any(map(self._points_at, twins))

    def likeness(self, failure: Diagnostic, files: set[str]) -> int:
        words = words_of(f"{failure.code or ''} {failure.headline}")
        shared = sum(run in self._runs and is_telling(run) for run in runs_of(words, 3))
        has_code = bool(failure.code and not failure.test and f" {' '.join(words_of(failure.code))} " in self._spaced)
        is_there = bool(files & _files_of(failure))
        # One code is given for many faults, and a file that crashes may also lack a semicolon.
        is_elsewhere = bool(files and failure.path) and not is_there
        is_only_lint = TOOLS[failure.tool].kind is Kind.LINTER and not has_code and not _OF_LINT.search(self._text)
        by_code, by_file = has_code and not is_elsewhere, is_there and not is_only_lint
        return min(shared, 20) + 4 * by_code + 4 * by_file + 8 * self._points_at(failure)

    def _points_at(self, failure: Diagnostic) -> bool:
        place = words_of(f"{posixpath.basename(failure.path or '')} {failure.line}")
        return bool(failure.path and failure.line) and f" {' '.join(place)} " in self._spaced


def _files_of(failure: Diagnostic) -> set[str]:
    return files_in(f"{failure.path or ''} {failure.test or ''}")
