"""The draft that a reporter hands in, and the receipt that it gets back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Draft:
    """An error as the reporter gives it, before it is classified, scrubbed and filed as a report."""

    message: str
    trace: str = ""
    # A sibling repo's name. None: detect it, if `may_detect`, or else use the current repo.
    target: str | None = None
    may_detect: bool = True
    # A resolverd to send it to over HTTP, in place of writing it.
    endpoint: str | None = None
    category: str | None = None
    severity: str | None = None
    command: str | None = None
    task: str | None = None
    modules: Sequence[str] = ()
    files: Sequence[str] = ()
    reproduce: Sequence[str] = ()
    # Made by a hook, not asked for by the program, so `severity_threshold` applies.
    is_automatic: bool = False
    # How the command was run, for the report's `environment`.
    environment: Mapping[str, Any] = field(default_factory=dict)
    # Further fields of the report.
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """A report that was filed, as it stood when last seen."""

    error_id: str
    category: str
    severity: str
    # pending, in_progress, resolved or failed.
    status: str
    notes: str = ""
    known_answer: str | None = None
    # The repo that it was filed in, and the report's file there. Over HTTP: the repo's name, and the report's URL.
    repo: str
    file: str
