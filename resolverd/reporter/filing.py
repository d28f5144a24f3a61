"""Filing a draft: choose the repo, compose the report, write it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.reporter.compose import compose, markdown_copy
from resolverd.reporter.infer import detect_target
from resolverd.reporter.models import Draft
from resolverd.reporter.settings import ReporterSettings, settings_for
from resolverd.reporter.siblings import repo_around, sibling_named, siblings_of, source_of, target_error
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.filing import file_report, require_writable_folder
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.reports.report import SEVERITIES, Report
from resolverd.util.spelling import real_path


class WithheldError(Exception):
    """A report was not filed, on purpose. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Filing:
    """The result of filing a draft."""

    location: ReportLocation
    settings: ReporterSettings
    # The evidence for the target, if it was detected.
    detected_by: str | None = None
    warnings: Sequence[str] = ()


def file_draft(draft: Draft, cwd: Path, before_writing: Callable[[Path, Report], None] | None = None) -> Filing:
    """`before_writing` gets the repo and the report before any daemon can."""
    refuse_inside_playbook()
    source = source_of(cwd)
    target, detected_by, warnings = _choose_target(draft, source)
    try:
        settings = settings_for(source, target)
        require_writable_folder(target / settings.output_directory, target)
    except UsageError as error:
        raise target_error(str(error), source) from None
    report = compose(draft, settings, cwd=real_path(cwd), source=source, target=target)
    if before_writing:
        before_writing(target, report)
    location, unqueued = write_report(report, target, settings, is_automatic=draft.is_automatic)
    return Filing(location=location, settings=settings, detected_by=detected_by, warnings=[*warnings, *unqueued])


def write_report(
    report: Report, target: Path, settings: ReporterSettings, *, is_automatic: bool = False
) -> tuple[ReportLocation, list[str]]:
    require_allowed(report, target, settings, is_automatic=is_automatic)
    folder = target / settings.output_directory
    why = file_report(folder, target, report, markdown_copy(report))
    warnings = [f"the report is filed, but not queued, which resolverd will put right: {why}"] if why else []
    return ReportLocation(target, folder, f"{PENDING}/{report.name}", report), warnings


def refuse_inside_playbook() -> None:
    # A server that a playbook left running keeps its variables, but the run's notes file goes when the run ends.
    if "RESOLVERD_RUN" in os.environ and (notes := os.environ.get("RESOLVERD_NOTES")):
        is_inside = os.path.exists(notes)
    else:
        is_inside = "RESOLVERD_RUN" in os.environ or "RESOLVERD_ERROR_ID" in os.environ
    if is_inside:
        raise WithheldError("this is running inside a playbook, where a report could start a loop")


def require_allowed(report: Report, target: Path, settings: ReporterSettings, *, is_automatic: bool) -> None:
    if not settings.enabled:
        raise UsageError(f"{target / FOUNDATION_FILE}: error_reporting.enabled is false, so nothing is filed there")
    threshold = settings.severity_threshold
    if is_automatic and threshold in SEVERITIES and SEVERITIES.index(report.severity) > SEVERITIES.index(threshold):
        raise WithheldError(f"it is below the repo's severity_threshold of {threshold}")


def _choose_target(draft: Draft, source: Path) -> tuple[Path, str | None, list[str]]:
    """The target repo, the evidence if it was detected, and any warnings."""
    if draft.target is not None:
        return sibling_named(draft.target, source), None, []
    warnings = []
    if draft.may_detect and (settings := settings_for(source, source)).auto_detect:
        siblings = siblings_of(source)
        if found := detect_target(draft, source, siblings, settings.mcp_server_mapping):
            name, how = found
            if name in siblings:
                return siblings[name], how, []
            warnings.append(f"mcp_server_mapping sends {how} to {name}, which is not a repo beside this one")
    if repo_around(source) is None:
        raise target_error(f"{source} is not in a git repo; run this inside one, or name a target", source)
    if draft.may_detect:
        warnings.append(f"no target was named or detected, so the report goes to the current repo, {source.name}")
    return source, None, warnings
