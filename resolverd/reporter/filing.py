"""Filing a draft: choose the repo, compose the report, write it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.reporter.compose import compose, page
from resolverd.reporter.infer import detect
from resolverd.reporter.models import Draft
from resolverd.reporter.settings import ReporterSettings, settings_for
from resolverd.reporter.siblings import refusal, repo_around, sibling_named, siblings_of, source_of
from resolverd.reporter.switch import is_inside_a_playbook
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.folder.directories import PENDING
from resolverd.reports.folder.filing import file_report, require_writable_folder
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.reports.report import SEVERITIES, Report


class WithheldError(Exception):
    """Nothing was filed, and that is as it should be. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Filing:
    report: Report
    at: ReportLocation
    rules: ReporterSettings
    # What showed the target, when it was neither named nor fallen back on.
    detected_by: str | None = None
    warnings: Sequence[str] = ()


def file_draft(draft: Draft, cwd: Path) -> Filing:
    refuse_a_loop()
    source = source_of(cwd)
    target, detected_by, warnings = _choose(draft, source)
    try:
        rules = settings_for(source, target)
        require_writable_folder(target / rules.output_directory, target)
    except UsageError as error:
        raise refusal(str(error), source) from None
    report = compose(draft, cwd=cwd.resolve(), source=source, target=target, trace_limit=rules.max_stack_trace_length)
    at, unqueued = deliver(report, target, rules, is_automatic=draft.is_automatic)
    return Filing(report=report, at=at, rules=rules, detected_by=detected_by, warnings=[*warnings, *unqueued])


def deliver(
    report: Report, target: Path, rules: ReporterSettings, *, is_automatic: bool = False
) -> tuple[ReportLocation, list[str]]:
    admit(report, target, rules, is_automatic=is_automatic)
    folder = target / rules.output_directory
    why = file_report(folder, target, report, page(report))
    warnings = [f"the report is filed, but not queued, which resolverd will put right: {why}"] if why else []
    return ReportLocation(target, folder, f"{PENDING}/{report.name}", report), warnings


def refuse_a_loop() -> None:
    if is_inside_a_playbook():
        raise WithheldError("this is running inside a playbook, where a report could start a loop")


def admit(report: Report, target: Path, rules: ReporterSettings, *, is_automatic: bool) -> None:
    if not rules.enabled:
        raise UsageError(f"{target / FOUNDATION_FILE}: error_reporting.enabled is false, so nothing is filed there")
    threshold = rules.severity_threshold
    if is_automatic and threshold in SEVERITIES and SEVERITIES.index(report.severity) > SEVERITIES.index(threshold):
        raise WithheldError(f"it is below the repo's severity_threshold of {threshold}")


def _choose(draft: Draft, source: Path) -> tuple[Path, str | None, list[str]]:
    if draft.target is not None:
        return sibling_named(draft.target, source), None, []
    warnings = []
    if draft.may_detect and (rules := settings_for(source, source)).auto_detect:
        siblings = siblings_of(source)
        if found := detect(draft, source, siblings, rules.mcp_server_mapping):
            name, how = found
            if name in siblings:
                return siblings[name], how, []
            warnings.append(f"mcp_server_mapping sends {how} to {name}, which is not a repo beside this one")
    if repo_around(source) is None:
        raise refusal(f"{source} is not in a git repo; run this inside one, or name a target", source)
    if draft.may_detect:
        warnings.append(f"no target was named or detected, so the report goes to the current repo, {source.name}")
    return source, None, warnings
