"""pytest: one error for each test that failed or errored, and its warnings."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field

from resolverd.triage.model import WARNING, Diagnostic, Totals
from resolverd.triage.tools.base import END, Found, Hit, Line, Reader, Tool, ToolKind, Trigger, counts
from resolverd.triage.tools.pytest_traceback import Traceback, read_exception

_SUMMARY, _WARNINGS = "short test summary info", "warnings summary"
_OPENS = rf"(?<!=)=+ (?:X?FAILURES|ERRORS|X?PASSES|{_SUMMARY}|{_WARNINGS}) =+$"
_SECTION = re.compile(r"=+ (\w.*?) =+$")
_TITLE = re.compile(r"_+ (?!_ )(.*\S) _+$")
_TOTALS = re.compile(
    r"(?<![^\s\]|])(?:=+ )?(?P<counts>no tests ran|\d+ (?:failed|passed|skipped|deselected|x\w+|warnings?|errors?)"
    r"(?:, \d+ [a-z ]+){0,12}) in \d[\d.]*(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$"
)
_LAST_WORDS = ("failed", "passed", "skipped", "deselected", "warning", "warnings", "error", "errors", "ran", "rerun")
_ROW = re.compile(
    r"(?<![^\s\]|])(?P<kind>FAILED|ERROR) (?P<id>\S[^:]{0,300}?\.\w{1,9}(?:::.*?)?)"
    r"(?:$| - (?![^\[]*\]( - |$))(?P<said>.*))"
)
_STOPPED = r"(?<!!)!+ (?:Interrupted|stopping after|KeyboardInterrupt|\S*Interrupted|\S*Exit)\b.*!$|INTERNALERROR>"
_CONFTEST = r"ImportError while loading conftest '.*"
_PLACED = re.compile(r"(?P<file>(?:[A-Za-z]:)?[^:]+):(?P<line>\d{1,9}): (?P<said>\S.*)")
_PYTEST_BANNER = re.compile(rf"_ |_+ (?:[Tt]est|ERROR )|{_OPENS}")
_PHASE = re.compile(r"ERROR (?:at (\w+) of|collecting) ")


@dataclass
class _Session:
    margin: int
    section: str = _SUMMARY
    tracebacks: list[Traceback] = field(default_factory=list)
    # With --tb=line a failure has no title, and is one line.
    one_liners: list[Diagnostic] = field(default_factory=list)
    rows: list[re.Match[str]] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    warned_in: list[str] = field(default_factory=list)
    current: Traceback | None = None
    is_titled: bool = False
    # Of pytest's own banners, which fill the terminal.
    width: int = 0
    is_in_output: bool = False

    def feed(self, line: Line) -> None:
        text, at_margin = line.text, line.indent <= self.margin + 1
        if self.is_printed(text):
            return
        if at_margin and text[:1] == "=" and (section := _SECTION.match(text)):
            self.section, self.current, self.is_titled, self.is_in_output = section[1], None, False, False
        elif self.section in ("FAILURES", "ERRORS"):
            self._feed_failure(line, at_margin)
        elif self.section == _SUMMARY and (row := _ROW.match(text)):
            self.rows.append(row)
        elif self.section.startswith(_WARNINGS) and text:
            self._feed_warning(text, at_margin)

    def is_printed(self, text: str) -> bool:
        """Whether a banner is only a test's output. pytest's own are as wide as its first, unless a name overflows."""
        is_banner = text.startswith(("=", "_"))
        return self.is_in_output and is_banner and len(text) != self.width and not _PYTEST_BANNER.match(text)

    def _feed_failure(self, line: Line, at_margin: bool) -> None:
        if at_margin and line.text[:1] == "_" and (title := _TITLE.match(line.text)):
            self.current, self.is_titled = Traceback(title[1]), True
            self.is_in_output = False
            self.tracebacks.append(self.current)
        elif line.text[:1] == "-" and re.match(r"-+ (?:Captured|generated|coverage)", line.text):
            self.current, self.is_in_output = None, True
        elif self.current:
            self.current.feed(line, self.margin)
        elif not self.is_titled and (placed := _PLACED.match(line.text)) and re.match(r"/|\w:", line.text):
            kind, message = read_exception(placed["said"])
            self.one_liners.append(Diagnostic("pytest", message, placed["file"], int(placed["line"]), code=kind))

    def _feed_warning(self, text: str, at_margin: bool) -> None:
        if at_margin:
            self.warned_in.append(text)
        elif self.warned_in and (placed := _PLACED.match(text)):
            kind, message = read_exception(placed["said"])
            place = placed["file"], int(placed["line"]), None
            self.warnings += [Diagnostic("pytest", message, *place, kind, WARNING, test) for test in self.warned_in]
            self.warned_in = []

    def failures(self) -> list[Diagnostic]:
        """The tracebacks joined with the summary's rows, which alone give each test's file."""
        waiting: defaultdict[tuple[str, str], deque[Diagnostic]] = defaultdict(deque)
        found = [each.diagnostic("pytest") for each in self.tracebacks]
        for each in found:
            title = each.test or ""
            waiting["ERROR" if _PHASE.match(title) else "FAILED", _PHASE.sub("", title)].append(each)
        lines = deque(self.one_liners)
        for row in self.rows:
            file, _, name = row["id"].partition("::")
            head, bracket, parameters = name.partition("[")
            title = (head.replace("::", ".") + bracket + parameters) or file
            kind, message = read_exception(row["said"] or "")
            if same := waiting[row["kind"], title] or waiting[row["kind"], f"[doctest] {title}"]:
                diagnostic = same.popleft()
            elif lines and row["kind"] == "FAILED" and not message.startswith("[XPASS"):
                diagnostic = lines.popleft()
                found.append(diagnostic)
            else:
                # A row is cut to the terminal's width, sometimes inside the type.
                kind = None if message.endswith("...") and message == row["said"] and kind != "AssertionError" else kind
                diagnostic = Diagnostic("pytest", message or f"{row['kind']} {row['id']}", code=kind)
                found.append(diagnostic)
            # With pytrace=False, only the row has the type.
            diagnostic.code = diagnostic.code or ("Failed" if kind == "Failed" else None)
            diagnostic.test, diagnostic.file = row["id"], diagnostic.file or file
        return [*found, *lines]


def _read(hit: Hit) -> Reader:
    session, line, stopped = _Session(hit.line.indent, width=len(hit.line.text)), hit.line, False
    if line.text.startswith("_"):  # An excerpt, or a log whose start was cut.
        session.section = "FAILURES"
    if re.match(_CONFTEST, line.text):
        session.tracebacks.append(traceback := Traceback("conftest.py"))
        while (line := (yield)).text and (not traceback.lines or line.text.startswith("E ")):
            traceback.feed(line, session.margin)
        return [*session.failures(), Totals("pytest", 0, stopped_early=True)]
    while line is not END:
        if session.is_in_output and line.text.strip("= ") == "test session starts":  # A test that runs pytest itself.
            while line is not END and not _TOTALS.match(line.text):
                line = yield
            line = line if line is END else (yield)
            continue
        is_pytests = line.tool == "pytest" or line is hit.line
        if is_pytests and (totals := _TOTALS.match(line.text)):
            yield
            return [*session.failures(), *session.warnings, Totals("pytest", _tests_run(totals, session), stopped)]
        if (
            line.tool not in (None, "pytest", "unknown")
            and session.section == _SUMMARY
            and line.indent <= session.margin
        ):
            break  # With -qq there is no closing line.
        stopped = stopped or (is_pytests and bool(re.match(_STOPPED, line.text)))
        session.feed(line)
        line = yield
    return [*session.failures(), *session.warnings, *([Totals("pytest", stopped_early=True)] if stopped else [])]


def _tests_run(totals: re.Match[str], session: _Session) -> int:
    # A test whose teardown fails is counted once for that, and once for its own result.
    twice = sum(each.title.startswith("ERROR at teardown") for each in session.tracebacks)
    return sum(counts(totals["counts"]).get(word, 0) for word in ("failed", "passed", "error")) - twice


def _stopped(hit: Hit) -> Found:
    return [Totals("pytest", stopped_early=True)]


TOOL = Tool(
    name="pytest",
    kind=ToolKind.TESTS,
    triggers=(
        Trigger([r"= (?:X?FAILURES|ERRORS|X?PASSES|short test|warnings summ)"], _OPENS, _read),
        Trigger(
            ["___ (?:[Tt]est|ERROR )"], r"(?<!_)_{3,} (?:test_|Test\w+\.test|ERROR (?:at|collecting) ).* _{3,}$", _read
        ),
        Trigger(
            [r"FAILED \S", r"ERROR [^\s:]{1,300}\.py"],
            rf"(?=(?:FAILED|ERROR) \S+\.py(?:::|$| - )){_ROW.pattern}",
            _read,
        ),
        Trigger([rf" in \d(?:{'|'.join(f'(?<={word} in .)' for word in _LAST_WORDS)})"], _TOTALS.pattern, _read),
        Trigger(["ImportError while loading conftest"], _CONFTEST, _read),
        Trigger(["! (?:Interrupted|stopping|Keyboard|xdist|_pytest)", "INTERNALERROR>"], _STOPPED, _stopped),
    ),
    front_page="https://docs.pytest.org/",
    check="pytest --last-failed",
)
