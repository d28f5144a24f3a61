"""report and wait, when they are given an endpoint."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from resolverd.cli import output
from resolverd.cli.options import named_config

if TYPE_CHECKING:
    from resolverd.reporter.endpoint import Endpoint
    from resolverd.reporter.models import Draft, Receipt
    from resolverd.reporter.settings import ReporterSettings


def report(draft: "Draft", waits: bool | None, timeout: float | None, as_json: bool) -> int:
    endpoint, settings = _connect(draft.endpoint or "")
    filed = endpoint.file(draft, Path.cwd())
    if not as_json:
        output.facts({"ID": filed.error_id, "Category": filed.category, "Severity": filed.severity})
        output.facts({"Target": filed.repo, "Report": filed.file})
    if filed.known_answer:
        output.say(f"Known answer: {filed.known_answer}", err=as_json)
    waits = settings.wait_by_default if waits is None else waits
    latest = endpoint.wait(filed.error_id, settings.timeout(timeout)) if waits else filed
    return _conclude(latest, as_json, {"filed": True, "known_answer": filed.known_answer}, has_waited=waits)


def wait(url: str, error_id: str, timeout: float | None, as_json: bool) -> int:
    endpoint, settings = _connect(url)
    return _conclude(endpoint.wait(error_id, settings.timeout(timeout)), as_json, {}, has_waited=True)


def _connect(url: str) -> tuple["Endpoint", "ReporterSettings"]:
    from resolverd.reporter.endpoint import Endpoint
    from resolverd.reporter.settings import settings_for
    from resolverd.reporter.siblings import source_of

    source = source_of(Path.cwd())
    return Endpoint(url, config=named_config()), settings_for(source, source)


def _conclude(seen: "Receipt", as_json: bool, facts: dict[str, Any], *, has_waited: bool) -> int:
    timed_out = has_waited and seen.status not in ("resolved", "failed")
    warnings = []
    if timed_out:
        warnings.append(f"timed out; the report is still {seen.status}. `resolverd wait {seen.error_id}` waits again")
        output.warn(warnings[0])
    if as_json:
        about = {"error_id": seen.error_id, "category": seen.category, "severity": seen.severity, "target": seen.repo}
        outcome = {"resolution_status": seen.status, "resolution_notes": seen.notes, "timed_out": timed_out}
        output.say_json({**about, "url": seen.file, **outcome, **facts, "warnings": warnings})
    elif has_waited and not timed_out:
        output.say(output.unrepeated(f"{seen.status.capitalize()}. {seen.notes}", facts.get("known_answer")))
    return int(seen.status == "failed")
