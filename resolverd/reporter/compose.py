"""Makes a draft into a scrubbed report and its Markdown copy."""

import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from resolverd import __version__
from resolverd.errors import UsageError
from resolverd.redact import redact, redact_fields, scrub, scrub_and_cut, secrets_in, without_homes
from resolverd.reporter.infer import category_of, files_in, modules_in, severity_of
from resolverd.reporter.models import Draft
from resolverd.reporter.settings import ReporterSettings
from resolverd.reporter.siblings import remote_url
from resolverd.reports.markdown import fenced
from resolverd.reports.report import CATEGORIES, SEVERITIES, Report, make_report
from resolverd.util.text import one_line
from resolverd.util.times import format_time

# With these, and four bytes to a character, a report stays under the protocol's 1 MiB.
_LONGEST_MESSAGE, _LONGEST_TRACE, _LONGEST_FIELD = 10_000, 100_000, 1000


def compose(
    draft: Draft, settings: ReporterSettings, *, cwd: Path, source: Path, target: Path, tag: str = ""
) -> Report:
    """Make a draft into a report. Its id and its file's name end in `tag`: twelve hex digits, random by default."""
    secrets, now = secrets_in(os.environ), time.time()

    def clean(text: str, limit: int = _LONGEST_FIELD) -> str:
        return scrub_and_cut(text, limit, secrets)

    message = clean(draft.message, _LONGEST_MESSAGE).strip()
    if not message:
        raise UsageError("the message is empty; say what went wrong")
    trace = clean(draft.trace, min(settings.max_stack_trace_length, _LONGEST_TRACE))
    category = _one_of(draft.category, CATEGORIES, "category") or category_of(message, trace)
    # Before the home folder is scrubbed, since that is how a path is known to lie in the repo.
    raw = redact(f"{draft.message[:20_000]}\n{draft.trace[:100_000]}", secrets)
    files = [clean(path) for path in files_in(raw, draft.files, target, cwd)]
    modules = modules_in(f"{draft.command or ''}\n{message}", draft.modules, files)
    random_id = str(_uuid7(now))
    error_id = random_id[:-12] + tag if tag else random_id
    fields: dict[str, Any] = {
        "error_id": error_id,
        "timestamp": format_time(now),
        "category": category,
        "severity": _one_of(draft.severity, SEVERITIES, "severity") or severity_of(message, category),
        "error_message": message,
        "stack_trace": trace,
        "affected_files": files,
        "affected_modules": list(map(clean, modules)),
        "agent_context": {
            "agent_id": _agent_id(),
            "task": draft.task and clean(draft.task),
            "command": draft.command and clean(draft.command),
        },
        "repositories": {"source_repo": describe_repo(source), "target_repo": describe_repo(target)},
        "environment": _environment() | redact_fields(draft.environment, secrets),
        **draft.extra,
        "resolution_status": "pending",
        "resolution_notes": "",
    }
    # A command that needs scrubbing is left out, since scrubbed it would be another command.
    line = " ".join(draft.reproduce)
    if draft.reproduce and len(line) < _LONGEST_MESSAGE and scrub(line, secrets) == without_homes(line):
        fields["reproduce"] = list(draft.reproduce)
    stamp = time.strftime("%Y%m%d_%H%M%S", time.gmtime(now))
    return make_report(fields, f"error_{stamp}_{category}_{error_id[-12:]}.json")


def markdown_copy(report: Report) -> str:
    fields = report.fields
    context = [f"{key}: {value}" for key, value in fields["agent_context"].items() if value]
    context += [f"{key}: {repo.get('name')}" for key, repo in fields["repositories"].items()]
    context += [f"{key}: {value}" for key, value in fields["environment"].items()]
    sections = {
        "Error Message": report.message,
        "Stack Trace": report.trace,
        "Affected Files": "\n".join(report.affected_files),
        "Affected Modules": "\n".join(report.affected_modules),
        "Context": "\n".join(context),
    }
    facts = {"Status": report.status, "Error ID": report.error_id, "Timestamp": fields["timestamp"]}
    facts |= {"Category": report.category, "Severity": report.severity}
    head = "# Error Report\n\n" + "".join(f"- **{name}:** {value}\n" for name, value in facts.items())
    return head + "".join(f"\n## {title}\n\n{fenced(text)}\n" for title, text in sections.items() if text)


def _uuid7(now: float) -> uuid.UUID:
    """A time-ordered UUID (RFC 9562). The standard library has it only from Python 3.14."""
    random = int.from_bytes(os.urandom(10))
    bits = int(now * 1000) << 80 | 7 << 76 | (random >> 68) << 64 | 2 << 62 | random & (1 << 62) - 1
    return uuid.UUID(int=bits)


def _one_of(given: str | None, choices: tuple[str, ...], what: str) -> str | None:
    if given and given.strip().lower() not in choices:
        raise UsageError(f"{one_line(given, 40)!r} is not a {what}; use one of {', '.join(choices)}")
    return given and given.strip().lower()


def describe_repo(path: Path) -> dict[str, str]:
    url = remote_url(path)
    scheme, separator, rest = url.partition("://")
    # A token may stand alone where the user's name would.
    if separator and scheme.startswith("http") and "@" in rest.partition("/")[0]:
        url = f"{scheme}://{rest.partition('/')[0].rpartition('@')[2]}/{rest.partition('/')[2]}"
    return {"path": str(path), "name": path.name, "remote_url": scrub(url)}


def _agent_id() -> str:
    signs = {"CLAUDECODE": "claude-code", "CURSOR_AGENT": "cursor-agent", "GEMINI_CLI": "gemini"}
    return next((name for variable, name in signs.items() if variable in os.environ), "resolverd-reporter")


def _environment() -> dict[str, str]:
    """Facts about this machine that need no program to be started, and hold no variable's value."""
    python = ".".join(map(str, sys.version_info[:3]))
    return {"os": sys.platform, "arch": os.uname().machine, "python_version": python, "reporter_version": __version__}
