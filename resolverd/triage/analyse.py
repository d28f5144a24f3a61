"""The second step: diagnostics become ranked groups, each with one thing to do about it."""

import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from resolverd.triage.causes import Cause, CauseKind, cause_of, follows_from
from resolverd.triage.excerpt import raw_excerpt
from resolverd.triage.general.reading import Reading, read
from resolverd.triage.model import ERROR, UNKNOWN_TOOL, Diagnostic, Parsed
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import ToolKind
from resolverd.triage.tools.unknown import is_doubtful

RANKS = ("critical", "high", "medium", "low")
_VALUES = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|\b0x[0-9a-f]+|\b\d+(?:\.\d+)?""")
# A bundler's error without a code is mostly a path.
_PATHS = re.compile(r"(?<!\S)[^\s/]*/\S+")
_TIMED = re.compile(r"\S*+ ?\d\d:\d\d:\d\d[\d.,]*+ ")


class LogStatus(StrEnum):
    FAILED = "failed"
    WARNINGS = "warnings"
    CLEAN = "clean"
    # Nothing in it was recognised as an error, and yet it does not look like a success.
    UNPARSED = "unparsed"
    EMPTY = "empty"
    BINARY = "binary"


@dataclass(frozen=True)
class Group:
    # The diagnostics that show the cause itself, and those that probably only follow from it.
    direct: Sequence[Diagnostic]
    knock_on: Sequence[Diagnostic]
    cause: Cause | None

    @property
    def first(self) -> Diagnostic:
        return self.direct[0]

    @functools.cached_property
    def members(self) -> list[Diagnostic]:
        return [*self.direct, *self.knock_on]

    @property
    def is_cascade(self) -> bool:
        return self.cause is not None and len(self.members) > 1

    @property
    def pattern(self) -> str:
        headlines = {each.headline for each in self.direct}
        return _pattern_of(self.first) if len(headlines) > 1 else self.first.headline

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(each.path for each in self.members if each.path))

    @property
    def fixable(self) -> int:
        return sum(each.fixable for each in self.members)

    @functools.cached_property
    def blocks_build(self) -> bool:
        return any(each.severity == ERROR and TOOLS[each.tool].kind is ToolKind.COMPILER for each in self.direct)

    @functools.cached_property
    def rank(self) -> str:
        cause, kind = self.cause.kind if self.cause else None, TOOLS[self.first.tool].kind
        is_alone = self.first.file is None or (self.first.tool in ("vite", "webpack") and not self.first.code)
        if self.first.severity != ERROR:
            return "low"
        if cause in (CauseKind.SYNTAX, CauseKind.MODULE) or (self.blocks_build and (is_alone or self.knock_on)):
            return "critical"
        is_serious = self.blocks_build or kind in (ToolKind.TESTS, ToolKind.PROGRAM) or cause is CauseKind.NAME
        return "high" if is_serious else "medium"

    @property
    def docs(self) -> str | None:
        tool = TOOLS[self.first.tool]
        page: str | None = tool.page_of(self.first.code) if self.first.code else None
        return page or tool.front_page


@dataclass(frozen=True, slots=True)
class Analysis:
    status: LogStatus
    diagnostics: Sequence[Diagnostic]
    # The most urgent first.
    groups: Sequence[Group]
    left_out: int
    stopped_early: bool
    raw_excerpt: Sequence[str]
    # The errors are the general readers'.
    is_general: bool = False
    # Where there are no errors, the likeliest of the lines that speak of failure.
    sign: str | None = None

    @property
    def errors(self) -> int:
        return sum(each.severity == ERROR for each in self.diagnostics)

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(each.tool for each in self.diagnostics))


def analyse(parsed: Parsed, *, has_failed: bool = False) -> Analysis:
    """Groups and ranks the log's errors. `has_failed` says that the run is known to have failed, however it ends."""
    is_explained = any(each.tool != UNKNOWN_TOOL or not is_doubtful(each) for each in parsed.errors)
    reading = Reading() if is_explained else read(parsed.passages, parsed.roots, has_failed=has_failed)
    diagnostics, excerpt = parsed.diagnostics, raw_excerpt(parsed)
    warnings = [each for each in diagnostics if each.severity != ERROR]
    is_general = reading.is_firm or bool(reading.errors and not parsed.errors)
    if is_general:
        # A tool's reader may have taken the same line for a warning.
        places = {(each.file, each.line) for each in reading.errors if each.file}
        diagnostics = [*reading.errors, *(each for each in warnings if (each.file, each.line) not in places)]
        excerpt = [] if places else excerpt
    elif reading.has_passed:
        diagnostics, excerpt = warnings, []
    elif not (is_explained or has_failed or reading.errors or reading.sign) and _are_logged(parsed):
        diagnostics = warnings
    groups = sorted(
        _grouped(diagnostics),
        key=lambda group: (RANKS.index(group.rank), not group.blocks_build, -len(group.members)),
    )
    if any(each.severity == ERROR for each in diagnostics):
        status = LogStatus.FAILED
    elif excerpt:
        status = LogStatus.UNPARSED
    elif diagnostics:
        status = LogStatus.WARNINGS
    else:
        status = LogStatus.CLEAN if parsed.totals or any(map(str.strip, parsed.passages)) else LogStatus.EMPTY
    stopped = any(each.stopped_early for each in parsed.totals)
    return Analysis(status, diagnostics, groups, parsed.left_out, stopped, excerpt, is_general, reading.sign)


def _are_logged(parsed: Parsed) -> bool:
    """Whether each bare `file:line: text` has a time before it, as a line that a program logs about itself does."""
    said = {each.headline for each in parsed.errors[:100]}
    lines = [line for line in parsed.passages if line.rpartition(": ")[2] in said]
    return bool(lines) and all(_TIMED.match(line) for line in lines)


def _pattern_of(diagnostic: Diagnostic) -> str:
    text = _VALUES.sub("…", diagnostic.headline[:300])
    return text if diagnostic.code else _PATHS.sub("…", text)


def by_module(diagnostics: Iterable[Diagnostic]) -> Counter[str]:
    return Counter(map(_module_of, diagnostics))


def by_code(diagnostics: Iterable[Diagnostic]) -> Counter[str]:
    return Counter(each.code or f"{each.tool}, no code" for each in diagnostics)


def _module_of(diagnostic: Diagnostic) -> str:
    """A monorepo's package, or else the file's folder, to three levels."""
    if diagnostic.dir or not diagnostic.file:
        return diagnostic.dir or "(no file)"
    return "/".join(posixpath.dirname(diagnostic.file).split("/", 3)[:3]) or "."


def _grouped(diagnostics: Sequence[Diagnostic]) -> list[Group]:
    causes = [cause_of(each, TOOLS[each.tool].kind is ToolKind.TESTS) for each in diagnostics]
    shown_in: defaultdict[str | None, dict[CauseKind, Cause]] = defaultdict(dict)
    direct: defaultdict[Cause, list[Diagnostic]] = defaultdict(list)
    for each, cause in zip(diagnostics, causes, strict=True):
        if cause:
            direct[cause].append(each)
            shown_in[each.path].setdefault(cause.kind, cause)
    knock_on: defaultdict[Cause, list[Diagnostic]] = defaultdict(list)
    rest: list[Diagnostic] = []
    for each in (each for each, cause in zip(diagnostics, causes, strict=True) if not cause):
        # Missing typings of a global leave no parameter untyped; a module's do.
        suspects = (cause for cause in shown_in.get(each.path, {}).values() if not cause.subject.startswith("@types/"))
        cause = next((cause for cause in suspects if each.path and follows_from(each, cause)), None)
        (knock_on[cause] if cause else rest).append(each)
    groups = []
    for cause, members in direct.items():
        if (
            len(members) > 1
            or cause in knock_on
            or cause.kind in (CauseKind.SYNTAX, CauseKind.MODULE, CauseKind.TYPINGS)
        ):
            groups.append(Group(members, knock_on.get(cause, ()), cause))
        else:
            rest += members
    alike: defaultdict[tuple[str | None, ...], list[Diagnostic]] = defaultdict(list)
    for each in rest:
        # A lint rule is one kind of fault, however it words it. An exception's type says little.
        pattern = "" if each.code and TOOLS[each.tool].kind is ToolKind.LINTER else _pattern_of(each)
        alike[each.tool, each.code, each.severity, pattern].append(each)
    return [*groups, *(Group(members, (), None) for members in alike.values())]
