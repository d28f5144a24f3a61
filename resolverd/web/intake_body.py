"""The body of POST /report, and the draft that it becomes."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from starlette.exceptions import HTTPException

from resolverd.config.validation import as_list
from resolverd.errors import ResolverdError
from resolverd.redact import redact_fields, scrub
from resolverd.reporter.models import Draft
from resolverd.reports.report import make_report
from resolverd.util import jsonfile
from resolverd.util.text import one_line, printable

LONGEST_WAIT_MS = 6000
Strings = Annotated[list[str], BeforeValidator(as_list)]
# Far more than a report keeps. Each costs a look at the disk, while other senders wait their turn.
_MOST_PATHS = 500
# Only resolverd may write a report's outcome, or its time, which decides its place in the queue.
_DROPPED = re.compile(r"(?i)\s*(?:resolver|status|resolution_\w+|resolved_\w+|failed_at|timestamp|idempotency)\s*")


class Submission(BaseModel):
    """A report's fields. Others are kept too, but not a status, notes or a `resolver` block."""

    model_config = ConfigDict(extra="allow")

    repo: str = Field(description="A watched repo's name, or REPO:WORKTREE. Never a path.")
    error_message: str
    answer_wait_ms: int = Field(default=LONGEST_WAIT_MS, ge=0, le=LONGEST_WAIT_MS)
    error_id: str | None = Field(default=None, description="Kept if it is plain and not yet in use.")
    category: str | None = None
    severity: str | None = None
    stack_trace: str | None = None
    affected_files: Strings = []
    affected_modules: Strings = []
    reproduce: Strings = []
    agent_context: dict[str, Any] | None = None
    repositories: dict[str, dict[str, Any] | None] | None = None
    environment: dict[str, Any] | None = None

    @field_validator("affected_files", "affected_modules")
    @classmethod
    def _drop_unusable(cls, given: list[str]) -> list[str]:
        # A blank, or a character that no path can hold, is not worth losing the report for.
        return [path for each in given[:_MOST_PATHS] if (path := printable(each).strip())]

    @field_validator("repo")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not name.strip(".") or re.search(r"[/\\\0]", name):
            raise ValueError("must be a watched repo's name, not a path")
        return name

    @field_validator("error_message")
    @classmethod
    def _is_not_blank(cls, message: str) -> str:
        if not one_line(message.strip()):
            raise ValueError("is blank; say what went wrong")
        return message

    @property
    def source_path(self) -> str:
        """Where the sender says that it was working."""
        return str(((self.repositories or {}).get("source_repo") or {}).get("path") or "")

    def draft(self, target: dict[str, str], *, keeps_id: bool) -> Draft:
        given = make_report({"error_message": "", "category": self.category, "severity": self.severity}, "")
        context = {"agent_id": "http", "task": None, "command": None} | (self.agent_context or {})
        extra = {key: value for key, value in (self.model_extra or {}).items() if not _DROPPED.fullmatch(key)}
        extra |= {"agent_context": context, "environment": self.environment or {}}
        source = _scrubbed((self.repositories or {}).get("source_repo") or {})
        return Draft(
            message=self.error_message,
            trace=self.stack_trace or "",
            category=self.category and given.category,
            severity=self.severity and given.severity,
            files=self.affected_files,
            modules=self.affected_modules,
            reproduce=self.reproduce,
            extra=_scrubbed(redact_fields(extra))
            | {"repositories": {"source_repo": redact_fields(source), "target_repo": target}}
            | ({"error_id": self.error_id} if keeps_id else {}),
        )


def read_submission(body: bytes) -> Submission:
    try:
        given = jsonfile.load(body, "the body")
        if not isinstance(given, dict):
            raise HTTPException(422, "the body must be one JSON object, with repo and error_message")
        # Many a serialiser writes null for a field that was never set.
        unset = {name for name in Submission.model_fields if given.get(name) is None}
        return Submission.model_validate({key: value for key, value in given.items() if key not in unset})
    except ResolverdError as error:
        # The remedy is written for a file, and does not apply to a request.
        raise HTTPException(422, error.problem) from None
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}" for each in error.errors()
        )
        raise HTTPException(422, one_line("; ".join(faults), 500)) from None


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {scrub(key): _scrubbed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return scrub(value) if type(value) is str else value
