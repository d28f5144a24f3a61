"""Matches a check's output against a report: whether it shows the reported error, and in which of its failures."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from resolverd.fixes.change import FileChange
from resolverd.redact import redact
from resolverd.reports.report import Report
from resolverd.triage.model import BROKEN_SUITE, Diagnostic
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind
from resolverd.util.text import printable

# Words that any failure has, and that therefore tie it to no report.
COMMON_WORDS = frozenset(
    """a an and are as at be by call can cannot check checks code command could did does err error errors exception
    exit exited fail failed failing fails failure failures file for found from has have in is it last line most no not
    npm of on or process ran recent run running script status test tests that the this to traceback true false was
    when while with build ok assertionerror assert expected equal strictly values none null undefined""".split()  # noqa: SIM905
)
_CODE = re.compile(
    r"\b(?:[A-Z]{1,4}\d{3,5}|ERR_[A-Z_]{4,}|E(?:NO|ACCES|CONN|ADDR|EXIST|PERM|PIPE|TIMED|ISDIR)[A-Z]*)\b"
)
_ANY_FAILURE = {"ERR_ASSERTION", "ERR_TEST_FAILURE", "ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL"}
_TEST_NAME = re.compile(r"\b(?:test_\w{2,}|Test[A-Z]\w+)\b(?!\.py)")
_PATH = re.compile(r"(?<![\w./@+-])[\w./@+-]{1,300}+")
_NOT_THE_REPOS = re.compile(r"node_modules|site-packages|/lib/python|^internal/|^/usr/")
_PLAIN_STEMS = {"index", "main", "__init__", "__main__", "mod", "lib"}
_ASSERTION = re.compile(
    r"^(?!.*\b(?:except|catch|raise|throw)\b).*(?:AssertionError|DID NOT RAISE|expect\(received\)|AssertionFailedError"
    r"|[Aa]ssertion\b.{0,60} failed|--- FAIL: ).*|^E +assert .*",
    re.MULTILINE,
)
_MISSING_NAME = re.compile(
    r"(?:ImportError|ModuleNotFoundError|NameError|AttributeError|ReferenceError)\b.*"
    r"|.{0,80} is not a (?:function|constructor)"
    r"|.{0,80}(?:does not provide an export named|Cannot find module|unexpected keyword argument|positional argument).*"
    r"|TS(?:230[457]|2339|2353|2554|2614|2724)\b.*|undefined: \w+|cannot find (?:function|symbol|value).*"
    r"|.{0,80}(?:: (?:command )?not found|No such file or directory).*"
)
_ASKS_FOR_A_NAME = re.compile(
    r"""['"]undefined['"].{0,200}?['"]function['"]|['"]function['"].{0,200}?['"]undefined['"]|hasattr\(""", re.DOTALL
)
# Tests that passed, coverage tables and echoed commands name files and features without saying that they failed.
_NOT_A_FAILURE = re.compile(
    r"^[ \t]*(?:[\u2714\u2713\u221a\u25b6] |ok \d|ok {2}|PASS\b|--- PASS|=== RUN|# Subtest:|> [@a-z]).*"
    r"|^.{0,300}(?: PASSED\b| \.\.\. ok$| \d+%(?:$|\]| {2})|\| +\d+(?:\.\d+)? \|).*",
    re.MULTILINE,
)
_ECHOED_SOURCE = re.compile(
    r"^(?!E )[> \t]*(?:\d+ ?\|)?[ \t}]*(?:except|catch|raise|throw|with|if|elif)\b.*", re.MULTILINE
)
_ANOTHER_ERROR = re.compile(r"\b\w+(?:Error|Exception)\b|\berror(?: TS\d+|\[E\d+\])")
_MENTIONS_A_CHECK = re.compile(r"(?i)lint|\b(?:ruff|flake8|mypy|tsc|type.?check\w*|compil\w+|build|tests?)\b")
_MENTIONS_LINT = re.compile(r"(?i)lint|ruff|flake8|format")


def shares_message(report: Report, output: str) -> bool:
    """Whether the output has three distinctive words in a row from the report's message, or all of a shorter one."""
    shown = _words_of(_NOT_A_FAILURE.sub("", output))
    runs = {size: set(_runs_of(shown, size)) for size in (1, 2, 3)}
    for line in islice(cleaned(report.message).splitlines(), 200):
        words = _words_of(line)
        size = min(len(words), 3)
        if size and any(run in runs[size] and _is_distinctive(run) for run in _runs_of(words, size)):
            return True
    return False


def is_related(report: Report, output: str, *, by_file: bool = True) -> bool:
    """Whether a failure shares part of its message, or a code, a test or a file, with the report."""
    text = cleaned(f"{report.message}\n{report.trace}")
    output = _NOT_A_FAILURE.sub("", output)
    codes = set(_CODE.findall(text)) & set(_CODE.findall(output)) - _ANY_FAILURE
    tests = set(_TEST_NAME.findall(text)) & set(_TEST_NAME.findall(output)) - {"TestCase"}
    files = _files_in(" ".join([text, *report.affected_files])) & _files_in(output)
    return bool(codes or tests or (by_file and files)) or shares_message(report, output)


def speaks_of_a_check(report: Report) -> bool:
    """Whether it says that a check fails, rather than that the program does."""
    return report.category in ("build", "test") or bool(_MENTIONS_A_CHECK.search(report.message))


def shows_the_fault(report: Report, output: str, without_the_test: str | None) -> bool:
    """Whether new tests failed on the old code because of its behaviour, and not for want of a new name.

    `without_the_test` is how the check failed anyway: empty if it passed, None if `output` has only the new failures.
    """
    output = without_echoed_source(output)
    if _count_assertions(output) > _count_assertions(without_the_test or ""):
        return not _ASKS_FOR_A_NAME.search(output) or shares_message(report, output)
    if missing := _MISSING_NAME.findall(_short_lines(output)):
        # Unless the missing name is itself what was reported.
        reported = set(_words_of(cleaned(f"{report.message}\n{report.trace}")))
        return shares_message(report, output) and any(
            reported.issuperset(_words_of(name)) for name in _missing_names(missing)
        )
    if shares_message(report, output):
        return not shares_message(report, without_the_test or "")
    # A shell test asserts by its exit code alone.
    return without_the_test == "" and not _ANOTHER_ERROR.search(output)


def is_assertion(error: str) -> bool:
    return _count_assertions(error.partition("\n")[0]) > 0 or error.startswith(("assert", "expect", "Failed: "))


def wants_a_new_name(error: str, code: Sequence[FileChange]) -> bool:
    """Whether a test failed on the old code only because it uses a name, a file or a parameter that the change adds."""
    if _ASKS_FOR_A_NAME.search(error):
        return True
    if not (missing := _MISSING_NAME.findall(_short_lines(error))):
        return False
    old, new = (
        {word for file in code if (text := getattr(file, side)) for word in re.findall(r"\w+", f"{file.path} {text}")}
        for side in ("old", "new")
    )
    # "'NoneType' object has no attribute 'name'" is how old code behaves.
    is_about_a_signature = any("argument" in line for line in missing)
    return is_about_a_signature or not (new - old).isdisjoint(re.findall(r"\w+", " ".join(missing)))


def without_echoed_source(output: str) -> str:
    """Drops the lines of a traceback that only quote code which names an exception."""
    return _ECHOED_SOURCE.sub("", output)


def _missing_names(lines: list[str]) -> set[str]:
    """Returns the name that each line misses, usually its last: "module 'till' has no attribute 'product'"."""
    quoted = (
        re.findall(r"""['"]([\w./@-]+)['"]|([\w/-]+)(?: is not|: (?:command )?not found)""", line) for line in lines
    )
    return {"".join(names[0 if " from " in line else -1]) for line, names in zip(lines, quoted, strict=True) if names}


def _count_assertions(output: str) -> int:
    return sum(not _MISSING_NAME.search(line) for line in _ASSERTION.findall(_short_lines(output)))


def _short_lines(output: str) -> str:
    return "\n".join(line[:300] for line in output.splitlines())


def _files_in(text: str) -> set[str]:
    """Returns the stems of the source files named, so that dist/totals.js in a report matches src/totals.ts."""
    found = set()
    for path in _PATH.findall(text.replace("\\", "/")):
        folder, name = os.path.split(path.rstrip("."))
        stem, extension = os.path.splitext(name)
        if re.fullmatch(r"\.(?:py|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|cs|php|sh|c|cc|cpp|h|swift|sql)", extension):
            named = f"{os.path.basename(folder)}/{stem}" if stem in _PLAIN_STEMS else stem
            found |= set() if _NOT_THE_REPOS.search(path) else {named}
    return found


def cleaned(text: str) -> str:
    """Cleans a report's text as the output that it is compared with has been."""
    return redact(printable(text[:50_000]))


def _words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _runs_of(words: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(size)), strict=False))


def _is_distinctive(run: tuple[str, ...]) -> bool:
    # One rare word will do. Numbers need two, or every "exit code 1" would match.
    rare = [word for word in run if word not in COMMON_WORDS]
    return len(rare) > 1 or any(not word.isdigit() for word in rare)


@dataclass(frozen=True, slots=True)
class ReportedFailures:
    failures: Sequence[Diagnostic]
    # The report quotes them. Otherwise they are only the likeliest.
    is_certain: bool


def find_reported(report: Report, failures: Sequence[Diagnostic]) -> ReportedFailures:
    """Returns the failures that the report is about. Its message comes first, since a trace may hold the whole log."""
    message, everything = cleaned(report.message), cleaned(f"{report.message}\n{report.trace}")
    files = _files_in(" ".join([everything, *report.affected_files]))
    for text in map(_ReportText, (message, everything)):
        quoted = [each for each in failures if text.names_the_test(each) or text.quotes(each, files)]
        if quoted:
            return ReportedFailures([each for each in quoted if text.may_mean(each, quoted)], is_certain=True)
    scores = [text.similarity(each, files) for each in failures]
    best = max(scores, default=0)
    likeliest = [each for each, score in zip(failures, scores, strict=True) if score == best > 0]
    return ReportedFailures(likeliest, is_certain=False)


class _ReportText:
    def __init__(self, text: str) -> None:
        self._text, words = text, _words_of(text)
        self._spaced, self._runs = f" {' '.join(words)} ", set(_runs_of(words, 3))
        # Enough of a message that a longer one which holds it is the same error.
        self._is_distinctive = any(map(_is_distinctive, self._runs))

    def names_the_test(self, failure: Diagnostic) -> bool:
        name = re.split("::| > | \u203a ", failure.test or "")[-1]
        name = name.rpartition(".")[2] if re.fullmatch(r"[\w.]+(?<!\.py)", name) else name
        stem = name.partition("[")[0]
        # With no parameters given, every case of the test is meant.
        wanted = name if f"{stem}[" in self._text else stem
        is_distinct = bool(re.search(r"[_ ]|^[Tt]est[A-Z]", stem)) and stem != BROKEN_SUITE
        return is_distinct and bool(re.search(rf"(?<!\w){re.escape(wanted)}(?![\w]|\.py)", self._text))

    def quotes(self, failure: Diagnostic, files: set[str]) -> bool:
        # A test's message is often too short to mean anything without the exception's type.
        words = _words_of(failure.headline)
        words = words if len(words) > 3 else _words_of(f"{failure.code or ''} {failure.headline}")
        is_there = not files or not failure.path or bool(files & _files_of(failure))
        spaced = f" {' '.join(words)} "
        return (
            is_there
            and len(words) > 1
            and (spaced in self._spaced or (self._is_distinctive and self._spaced in spaced))
        )

    def may_mean(self, failure: Diagnostic, among: Sequence[Diagnostic]) -> bool:
        """False if the same error occurs several times in the file, and the report gives another's line."""
        if failure.test or self._points_at(failure):
            return True
        identical = (each for each in among if each.path == failure.path and each.headline == failure.headline)
        return not any(map(self._points_at, identical))

    def similarity(self, failure: Diagnostic, files: set[str]) -> int:
        words = _words_of(f"{failure.code or ''} {failure.headline}")
        shared = sum(run in self._runs and _is_distinctive(run) for run in _runs_of(words, 3))
        has_code = bool(failure.code and not failure.test and f" {' '.join(_words_of(failure.code))} " in self._spaced)
        is_there = bool(files & _files_of(failure))
        # One code is given for many faults, and a file that crashes may also lack a semicolon.
        is_elsewhere = bool(files and failure.path) and not is_there
        is_only_lint = (
            TOOLS[failure.tool].kind is ToolKind.LINTER and not has_code and not _MENTIONS_LINT.search(self._text)
        )
        by_code, by_file = has_code and not is_elsewhere, is_there and not is_only_lint
        return min(shared, 20) + 4 * by_code + 4 * by_file + 8 * self._points_at(failure)

    def _points_at(self, failure: Diagnostic) -> bool:
        place = _words_of(f"{posixpath.basename(failure.path or '')} {failure.line}")
        return bool(failure.path and failure.line) and f" {' '.join(place)} " in self._spaced


def _files_of(failure: Diagnostic) -> set[str]:
    return _files_in(f"{failure.path or ''} {failure.test or ''}")
