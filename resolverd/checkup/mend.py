"""A whole checkup: examines, applies the safe remedies stage by stage if asked to, and examines again."""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from pathlib import Path

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.examine import examine
from resolverd.checkup.finding import Examination, Finding, Mendable, Request
from resolverd.recipes.context import StepFailed
from resolverd.reports.report import Report
from resolverd.util.text import one_line

_LONGEST = 700


def check_up(
    root: Path, report: Report | None, request: Request, on_start: Callable[[str], None] = lambda remedy: None
) -> Examination:
    """Without a report, every safe remedy applies. With one, only those that could bear on its error."""
    result, confirmations = Examination(), []
    while True:
        result.gaps = []
        found = examine(CheckupContext.of(root, report), result.gaps)
        assessed = [_assess(each, request.playbooks) for each in found]
        will_retry = report is not None and report.is_for_recipes_only
        due = _due(assessed, request, {*request.applied, *result.applied}, will_retry=will_retry)
        if not due or not request.mend or result.failures:
            break
        # A remedy may change what the later stages need, so those are looked at afresh.
        for finding in (each for each in due if each.fix.stage is due[0].fix.stage):
            on_start(finding.remedy)
            result.applied.append(finding.remedy)
            try:
                result.done.append(finding.fix.apply())
                confirmations += [finding.fix.confirm] if finding.fix.confirm and finding.is_cause else []
            except (StepFailed, OSError) as failure:
                result.failures.append(str(failure))
    if not request.can_retry and not result.failures:
        result.failures += filter(None, map(_why_not, confirmations))
    result.findings, result.can_mend = [_plain(each) for each in assessed], bool(due)
    return result


def _assess(finding: Finding, playbooks: Collection[str]) -> Finding:
    """Marks the finding as fixable, or adds to its message why it is not."""
    if not isinstance(finding, Mendable):
        return finding
    if finding.fix.playbook not in playbooks:
        return finding
    if why := _why_not(finding.fix.require_safe):
        # The reason may quote a tool's output.
        message = f"{finding.message}; resolverd leaves that to you, since {why}"
        return replace(finding, message=message, is_own_words=False)
    return replace(finding, fixable=True)


def _is_to_blame(finding: Mendable, *, will_retry: bool) -> bool:
    """A reporter that will retry after the outcome, and correct that if need be, needs less evidence beforehand."""
    return (finding.is_cause or finding.is_loaded) if will_retry else (finding.is_cause and bool(finding.fix.confirm))


def _due(findings: list[Finding], request: Request, spent: Collection[str], *, will_retry: bool) -> list[Mendable]:
    fixable = [each for each in findings if isinstance(each, Mendable) and each.fixable and each.remedy not in spent]
    if findings and findings[0].is_final and not findings[0].fixable:
        # The retry would fail whatever else was mended.
        fixable = [each for each in fixable if each.is_cause and not findings[0].is_slip]
    if not request.can_retry:
        fixable = [each for each in fixable if _is_to_blame(each, will_retry=will_retry)]
    return sorted({each.remedy: each for each in fixable}.values(), key=lambda each: each.fix.stage)


def _why_not(step: Callable[[], None]) -> str:
    try:
        step()
    except (StepFailed, OSError) as failure:
        return str(failure)
    return ""


def _plain(finding: Finding) -> Finding:
    """Returns the finding without its fix, and fit to print: it quotes names that others chose."""
    plain = Finding(**{each.name: getattr(finding, each.name) for each in fields(Finding)})
    return replace(plain, message=one_line(plain.message, _LONGEST), remedy=one_line(plain.remedy, _LONGEST))
