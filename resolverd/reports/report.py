"""What a report is: the fields as the reporter wrote them, and what they mean."""

import functools
import hashlib
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, get_args

from resolverd.errors import RefusedError, UnreadableError
from resolverd.reports.repo_paths import first_path
from resolverd.util import jsonfile
from resolverd.util.text import one_line
from resolverd.util.times import parse_time

FORMAT = 1
MAX_BYTES = 1 << 20
# Adding notes, and re-encoding as UTF-8, must not push an accepted report past the limit.
MAX_REWRITTEN_BYTES = 4 * MAX_BYTES
Severity = Literal["critical", "high", "medium", "low"]
Category = Literal["build", "runtime", "test", "dependency", "configuration"]
SEVERITIES: tuple[str, ...] = get_args(Severity)
CATEGORIES: tuple[str, ...] = get_args(Category)
_FREE_NAME = re.compile(r"(.+)~([0-9a-f]{8})(\.json)", re.IGNORECASE | re.DOTALL)


class Status(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    RESOLVED = "resolved"
    FAILED = "failed"

    @property
    def finished(self) -> bool:
        return self in (Status.RESOLVED, Status.FAILED)


_STATUSES = {status.replace("_", ""): status for status in Status} | dict.fromkeys(("", "new", "open"), Status.PENDING)


@dataclass(frozen=True, kw_only=True, slots=True)
class Report:
    name: str
    fields: Mapping[str, Any]
    # Identifies the report within its repo, wherever the repo is mounted or moved to.
    digest: str
    error_id: str
    timestamp: float | None
    category: str
    severity: str
    status: Status
    message: str

    @property
    def free_name(self) -> str:
        """The file name to use once another report has taken this one's. The digest is the same under both."""
        suffix = f"~{self.digest[:8]}"
        stem, extension = self.name[:-5], self.name[-5:]
        # 255 bytes is as long as a name can be.
        short = stem if len(stem.encode("utf-8", "replace")) < 240 else stem[:50]
        return self.name if stem.endswith(suffix) else f"{short}{suffix}{extension}"

    @property
    def trace(self) -> str:
        return _text(self.fields.get("stack_trace"))

    @property
    def notes(self) -> str:
        return _text(self.fields.get("resolution_notes"))

    @property
    def affected_files(self) -> list[str]:
        return _strings(self.fields.get("affected_files"))

    @property
    def affected_modules(self) -> list[str]:
        return _strings(self.fields.get("affected_modules"))

    @property
    def command(self) -> str:
        """The command that the reporter says it was running. It must never be run."""
        return _text(_mapping(self.fields.get("agent_context")).get("command"))

    @property
    def reproduce(self) -> list[str]:
        value = self.fields.get("reproduce")
        try:
            return shlex.split(value) if isinstance(value, str) else _strings(value)
        except ValueError:
            return _strings(value)

    @property
    def is_for_recipes_only(self) -> bool:
        """Whether its reporter asks only to have the checkout mended, and then retries by itself."""
        return self.fields.get("recipes_only") is True

    @property
    def reported_root(self) -> str:
        """Where the repo was on the reporter's machine."""
        return _text(_mapping(_mapping(self.fields.get("repositories")).get("target_repo")).get("path"))

    @property
    def resolver(self) -> Mapping[str, Any]:
        """The `resolver` block. Anybody can write one, so it must never choose a process, a path or a command."""
        return _mapping(self.fields.get("resolver"))

    @property
    def reason(self) -> str:
        return _text(self.resolver.get("reason"))


def parse_report(data: bytes, name: str, where: object) -> Report:
    fields = jsonfile.load(data, where, keep_comments=True)
    if not isinstance(fields, dict):
        raise UnreadableError(f"{where}: not a JSON object; a report is one object with an error_message")
    version = _mapping(fields.get("resolver")).get("format")
    if len(data) > MAX_BYTES and version is None:
        raise too_large(where)
    if version is not None and not re.fullmatch(rf"[0-{FORMAT}](\.0*)?", str(version)):
        raise RefusedError(
            f"{where}: resolver.format {one_line(str(version), 20)} is newer than ours; upgrade resolverd"
        )
    if not _text(fields.get("error_message")).strip():
        raise UnreadableError(f"{where}: there is no error_message; add one, or remove the file")
    if _word(fields.get("resolution_status")) not in _STATUSES:
        status = one_line(_text(fields["resolution_status"]), 40)
        raise UnreadableError(f"{where}: resolution_status is {status!r}; use one of {', '.join(Status)}")
    return make_report(fields, name)


def make_report(fields: Mapping[str, Any], name: str) -> Report:
    category, severity = _word(fields.get("category")), _word(fields.get("severity"))
    return Report(
        name=name,
        fields=fields,
        digest=digest_of(fields, name),
        error_id=_text(fields.get("error_id")).strip() or name[:-5],
        timestamp=parse_time(fields.get("timestamp")),
        category=category if category in CATEGORIES else "runtime",
        severity=severity if severity in SEVERITIES else "medium",
        status=_STATUSES[_word(fields.get("resolution_status"))],
        message=_text(fields["error_message"]),
    )


def dump_report(fields: Mapping[str, Any]) -> bytes:
    data = jsonfile.dump(dict(fields))
    return data if len(data) <= MAX_BYTES else jsonfile.dump(dict(fields), indent="")


def too_large(where: object) -> RefusedError:
    return RefusedError(f"{where}: over the 1 MiB limit for a report; shorten its stack_trace")


def report_key(repo: Path, digest: str) -> str:
    """Returns the key that identifies a report among all repos. Error ids and file names can both collide."""
    return short_hash(str(first_path(repo)), digest)


def short_key(key: str) -> str:
    """Returns the identifier that people are shown, and that every command takes."""
    return key[:8]


def short_hash(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def digest_of(fields: Mapping[str, Any], name: str) -> str:
    identity = [_text(fields.get(key)) for key in ("error_id", "timestamp", "error_message")]
    if renamed := _FREE_NAME.fullmatch(name):
        original = short_hash(renamed[1] + renamed[3], *identity)
        if original.startswith(renamed[2]):
            return original
    return short_hash(name, *identity)


def _text(value: Any) -> str:
    if type(value) is str:
        return value
    if value is None:
        return ""
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    return jsonfile.dump(value, indent="").decode().strip() if isinstance(value, dict) else str(value)


def _strings(value: Any) -> list[str]:
    return [text for item in (value if isinstance(value, list) else [value]) if (text := _text(item))]


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _word(value: Any) -> str:
    return _letters_of(_text(value)[:100])


@functools.lru_cache(maxsize=64)
def _letters_of(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).lower()
