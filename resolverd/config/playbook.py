"""A playbook: which reports it takes, and what it runs for them."""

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
from resolverd.config.yamlfile import load_shipped_yaml, load_yaml
from resolverd.errors import UsageError
from resolverd.reports.report import Category, Report, Severity, short_hash
from resolverd.util.text import compiled, printable

FixerKind = Literal["hook", "agent"]
RunnerName = Literal["recipe", "code-change", "earlier-fix"]
FIXER_KINDS: tuple[FixerKind, ...] = ("hook", "agent")


def _without_last_newline(pattern: str) -> str:
    """A block scalar ends in one that nobody means to match."""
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

    @model_validator(mode="before")
    @classmethod
    def _bare_delegation(cls, given: Any) -> Any:
        """`agent:` says what it is for with nothing after it, with `true`, or with just the advice."""
        if not isinstance(given, dict):
            return given
        for key in {"hook", "agent"} & given.keys():
            if given[key] is None or isinstance(given[key], str):
                plain: dict[str | None, Any] = {None: {}, "true": {}, "yes": {}, "false": None, "no": None}
                given = given | {key: plain.get(as_word(given[key]), {"advice": given[key]})}
        return given

    @model_validator(mode="after")
    def _has_one_job(self) -> Self:
        if sum(map(bool, (self.run, self.hook, self.agent))) != 1:
            raise ValueError("needs exactly one of run, hook and agent; say what it should do")
        if self.land and not self.changes_code:
            raise ValueError("land: only a code change lands; add `isolated: true`, or remove it")
        if self.leave_running and self.changes_code:
            raise ValueError("leave_running: nothing can stay running in a private checkout; use after_land")
        return self

    @property
    def file(self) -> Path:
        return self._file

    @property
    def fixer(self) -> FixerKind | None:
        return "hook" if self.hook else "agent" if self.agent else None

    @property
    def changes_code(self) -> bool:
        return self.isolated or self.fixer is not None

    @property
    def runner(self) -> RunnerName:
        return "code-change" if self.changes_code else "recipe"

    @property
    def is_self_test(self) -> bool:
        """Whether its reports are not real errors: no other playbook sees them, and nobody is told of them."""
        return False

    @functools.cached_property
    def content_hash(self) -> str:
        """Leaves out defaults, so that a release which adds a key does not make every playbook look edited."""
        return short_hash(repr(self.model_dump(exclude_defaults=True)))


@dataclass(frozen=True, slots=True)
class PlaybookMatch:
    """A playbook whose `match` holds for a report, with what its pattern captured."""

    playbook: Playbook
    groups: dict[str, Any]
    # The error that it matched, if that is not the report's own but one that a fix uncovered.
    symptom: str = ""


def load_playbook(file: Path, *, shipped: bool = False) -> Playbook:
    given = load_shipped_yaml(file) if shipped else load_yaml(file)
    playbook = Playbook.parse(given | {"name": given.get("name") or file.stem}, file)
    playbook._file = file
    # Our own are compiled by the tests, and doing it again would slow every run.
    if playbook.match.message and shipped:
        vouch_for(playbook.match.message)
    elif playbook.match.message:
        _require_valid(playbook.match.message, file)
    return playbook


def _require_valid(pattern: str, file: Path) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"{file}: match.message: not a valid regular expression ({error}); put a backslash before literal symbols"
        ) from None


def match_playbooks(playbooks: Iterable[Playbook], report: Report) -> Iterator[PlaybookMatch]:
    """Yields the playbooks whose `match` holds, apart from `exists`, which is for `finds_its_files`."""
    text = ReportText(report)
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


if TYPE_CHECKING:
    import regex

_SEARCH_SECONDS = 0.5
_SHORT = 2000
_vouched_for: set[str] = set()


def vouch_for(pattern: str) -> None:
    """It is quick on any short text, so there it needs no timer, which would cost more than the search."""
    _vouched_for.add(pattern)


class ReportText:
    def __init__(self, report: Report) -> None:
        self._error_id = report.error_id
        # Reporters paste terminal output, colour and CRLF included.
        self._forms = [
            form
            for text in (report.message, report.trace)
            for form in ((printable(text), text) if "\x1b" in text or "\r" in text else (text,))
        ]

    def search(self, pattern: str) -> dict[str, Any] | None:
        """What it captures in the message, or else in the trace."""
        for form in self._forms:
            if len(form) <= _SHORT and pattern in _vouched_for:
                if quick := compiled(pattern).search(form):
                    return quick.groupdict("")
                continue
            try:
                # Giving up the interpreter's lock costs more than searching a short text.
                found = _timed(pattern).search(form, concurrent=len(form) > _SHORT, timeout=_SEARCH_SECONDS)
            except TimeoutError:
                log.warning("pattern-too-slow", pattern=pattern, error_id=self._error_id, effect="taken as no match")
                return None
            if found:
                return found.groupdict("")
        return None


@functools.lru_cache(maxsize=1000)
def _timed(pattern: str) -> "regex.Pattern[str]":
    """Unlike re's, its search can be timed: ".*x" on one minified line would otherwise freeze the daemon."""
    import regex

    return regex.compile(pattern)
