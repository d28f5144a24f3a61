"""A playbook: which reports it matches, and what it runs for them."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from resolverd import log
from resolverd.config.validation import Flag, Land, Model, RepoPaths, Seconds, Text, Texts, as_list, as_word
from resolverd.config.yamlfile import load_packaged_yaml, load_yaml
from resolverd.errors import UsageError
from resolverd.reports.report import Category, Report, Severity, short_hash
from resolverd.util.text import compiled, printable

if TYPE_CHECKING:
    import regex

FixerKind = Literal["hook", "agent"]
RunnerName = Literal["recipe", "code-change", "earlier-fix", "checkup"]
FIXER_KINDS: tuple[FixerKind, ...] = ("hook", "agent")
_SEARCH_SECONDS = 0.5
_SHORT_TEXT = 2000
# The most that is spent on one search, and the longest report that is searched at all, by a caller that cannot wait.
_AT_ONCE_SECONDS, _AT_ONCE_TEXT = 0.02, 20_000
# These are quick on any short text, so there they need no timeout. Compiling them for one would delay the first report
# by about 15 ms, and searching with one takes twice as long.
_packaged_patterns: set[str] = set()


class SlowMatchError(Exception):
    """The report cannot be matched at once."""


def _without_last_newline(pattern: str) -> str:
    # A YAML block scalar ends in a newline that nobody means to match.
    return pattern.rstrip("\n")


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise ValueError("use up to 100 letters, digits, spaces, dots, dashes and underscores")
    return name


class Match(Model):
    category: Annotated[tuple[Annotated[Category, BeforeValidator(as_word)], ...], BeforeValidator(as_list)] = ()
    severity: Annotated[tuple[Annotated[Severity, BeforeValidator(as_word)], ...], BeforeValidator(as_list)] = ()
    message: Annotated[str, AfterValidator(_without_last_newline)] | None = None
    exists: RepoPaths = ()


class Delegation(Model):
    """A playbook's `hook:` or `agent:` section, which hands the report to that fixer."""

    # Added to the brief.
    advice: str = ""


class Playbook(Model):
    name: Annotated[str, AfterValidator(_plain_name)]
    description: str = ""
    order: int = 50
    match: Match = Field(default_factory=Match.defaults)
    when: Text | None = None
    run: Texts = ()
    hook: Delegation | None = None
    agent: Delegation | None = None
    verify: Text | None = None
    isolated: Flag = False
    land: Land | None = None
    timeout: Seconds = 120
    opt_in: Flag = False
    leave_running: Flag = False
    _file: Path = PrivateAttr()
    _is_packaged: bool = PrivateAttr(default=False)

    @model_validator(mode="before")
    @classmethod
    def _bare_delegation(cls, given: Any) -> Any:
        """Expands the short forms of `hook:` and `agent:`: no value, `true`, `false`, or just the advice."""
        if not isinstance(given, dict):
            return given
        for key in {"hook", "agent"} & given.keys():
            if given[key] is None or isinstance(given[key], str):
                plain: dict[str | None, Any] = {None: {}, "true": {}, "yes": {}, "false": None, "no": None}
                given = given | {key: plain.get(as_word(given[key]), {"advice": given[key]})}
        return given

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        if sum(map(bool, (self.run, self.hook, self.agent))) != 1:
            raise ValueError("needs exactly one of run, hook and agent; say what it should do")
        if self.land and not self.changes_code:
            raise ValueError("land: only a code change lands; add `isolated: true`, or remove it")
        if self.leave_running and self.changes_code:
            raise ValueError("leave_running: nothing can stay running in a workspace; use after_land")
        return self

    @property
    def file(self) -> Path:
        return self._file

    @property
    def is_packaged(self) -> bool:
        """Whether it is one of resolverd's own files, and not a user's copy of it."""
        return self._is_packaged

    @property
    def fixer(self) -> FixerKind | None:
        return "hook" if self.hook else "agent" if self.agent else None

    @property
    def changes_code(self) -> bool:
        return self.isolated or self.fixer is not None

    @property
    def mends_known_error(self) -> bool:
        """Whether it is a recipe for errors that it names, which is all that is run when nobody asked for a fix."""
        return self.match.message is not None and not self.changes_code and not self.is_self_test

    @property
    def runner(self) -> RunnerName:
        return "code-change" if self.changes_code else "recipe"

    @property
    def is_self_test(self) -> bool:
        """Whether its reports are not real errors: no other playbook sees them, and nobody is told of them."""
        return False

    @functools.cached_property
    def content_hash(self) -> str:
        """A hash of the keys that are not defaults, so that a release that adds a key changes no playbook's hash."""
        return short_hash(repr(self.model_dump(exclude_defaults=True)))


@dataclass(frozen=True, slots=True)
class PlaybookMatch:
    """A playbook whose `match` holds for a report, with what its pattern captured."""

    playbook: Playbook
    groups: dict[str, Any]
    # The error that it matched, if that is not the report's own but one that a fix uncovered.
    symptom: str = ""


def load_playbook(file: Path, *, is_packaged: bool = False) -> Playbook:
    given = load_packaged_yaml(file) if is_packaged else load_yaml(file)
    playbook = Playbook.parse(given | {"name": given.get("name") or file.stem}, file)
    playbook._file, playbook._is_packaged = file, is_packaged
    pattern = playbook.match.message or ""
    try:
        # The tests compile the packaged patterns, and doing it here would slow every run.
        if is_packaged:
            _packaged_patterns.add(pattern)
        else:
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"{file}: match.message: not a valid regular expression ({error}); put a backslash before literal symbols"
        ) from None
    return playbook


def match_playbooks(playbooks: Iterable[Playbook], report: Report, *, at_once: bool = False) -> Iterator[PlaybookMatch]:
    """Yields the playbooks whose `match` holds, apart from `exists`, which `required_files_exist` tests."""
    text = ReportText(report, at_once=at_once)
    for playbook in playbooks:
        match = playbook.match
        if match.category and report.category not in match.category:
            continue
        if match.severity and report.severity not in match.severity:
            continue
        groups = {} if match.message is None else text.search(match.message)
        if groups is not None:
            yield PlaybookMatch(playbook, groups)
            if playbook.is_self_test:
                return


def required_files_exist(playbook: Playbook, repo: Path) -> bool:
    return all(os.path.exists(repo / path) for path in playbook.match.exists)


class ReportText:
    """A report's message and trace, ready to be searched with playbooks' patterns."""

    def __init__(self, report: Report, *, at_once: bool = False) -> None:
        if at_once and len(report.message) + len(report.trace) > _AT_ONCE_TEXT:
            raise SlowMatchError
        self._error_id, self._at_once = report.error_id, at_once
        # Reporters paste terminal output, colour and CRLF included.
        self._texts = [
            text
            for raw in (report.message, report.trace)
            for text in ((printable(raw), raw) if "\x1b" in raw or "\r" in raw else (raw,))
        ]

    def search(self, pattern: str) -> dict[str, Any] | None:
        """Returns the named groups that the pattern captures in the message, or else in the trace."""
        for text in self._texts:
            if len(text) <= _SHORT_TEXT and pattern in _packaged_patterns:
                if quick := compiled(pattern).search(text):
                    return quick.groupdict("")
                continue
            try:
                # Giving up the interpreter's lock costs more than a quick search, but a slow one stops all threads.
                seconds = _AT_ONCE_SECONDS if self._at_once else _SEARCH_SECONDS
                found = _timed_regex(pattern).search(text, concurrent=not self._at_once, timeout=seconds)
            except TimeoutError:
                if self._at_once:
                    raise SlowMatchError from None
                log.warning("pattern-too-slow", pattern=pattern, error_id=self._error_id, effect="taken as no match")
                return None
            if found:
                return found.groupdict("")
        return None


@functools.lru_cache(maxsize=1000)
def _timed_regex(pattern: str) -> "regex.Pattern[str]":
    """Compiles with `regex`, whose search can time out: ".*x" on one minified line would freeze the daemon in `re`."""
    import regex

    return regex.compile(pattern)
