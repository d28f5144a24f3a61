"""Chooses the notes of a report that was not resolved: the cause, the one next step, and what bears on them."""

from collections.abc import Sequence
from dataclasses import replace

from resolverd.config.builtin_playbooks import CHECKUP, EARLIER_FIX
from resolverd.config.playbook import FIXER_KINDS
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import is_set_up
from resolverd.redact import redact
from resolverd.reports.notes import NEXT, Item, NextStep, Notes, lines
from resolverd.reports.outcome import Reason
from resolverd.reports.progress import Tried
from resolverd.reports.report import Report
from resolverd.util.text import one_line

_ADVICE = {
    Reason.NOT_FIXED: (NextStep.FETCH_PERSON, "resolverd tried, and could not fix this. A retry would fail again."),
    Reason.UNPROVEN: (NextStep.FETCH_PERSON, "there is a change that may fix this, but resolverd could not prove it."),
    Reason.NOT_A_BUG: (NextStep.SKIP_OR_CHANGE_CALL, "this is not a bug in the repo, so a retry would fail again."),
    Reason.AWAITING_REVIEW: (
        NextStep.FETCH_PERSON,
        "a proven fix awaits review. A retry works once it is in the checkout.",
    ),
    Reason.CANCELLED: (NextStep.SKIP_OR_FETCH_PERSON, "the fix for this error was turned down."),
    Reason.NO_PLAYBOOK: (NextStep.SKIP_OR_FETCH_PERSON, "every playbook declined this error."),
    Reason.UNAVAILABLE: (NextStep.SKIP_FOR_NOW, "what could fix this is not available."),
}
_VERBS: dict[str | None, str] = {
    None: " declined",
    Reason.UNAVAILABLE: " was unavailable",
    Reason.AWAITING_REVIEW: "",
    Reason.NOT_A_BUG: "",
    Reason.CANCELLED: "",
}

_TURN_ON = "To have such errors fixed, name a coding agent in resolverd's config, such as `agent: claude`."


def useful_no(repo: Repo, report: Report, tried: Sequence[Tried], chosen: Tried | None) -> Notes:
    """`chosen` is the failure that gives the report its reason, if anything was tried."""
    found = next((each for each in reversed(tried) if each.cause), None)
    was_examined = any(each.playbook == CHECKUP.name and each.is_aside for each in tried)
    # That the fault is still there is no news.
    shown = [each for each in tried if not each.is_aside and (each.playbook != EARLIER_FIX.name or each.reason)]
    refused = [Item(f"Not loaded: {why}") for why in repo.refused_playbooks]
    fixers = {each.name for each in repo.playbooks if each.changes_code}
    has_own_story = chosen is not None and (chosen.playbook in fixers or chosen.reason == Reason.UNAVAILABLE)
    if found and not has_own_story:
        return _from_finding(repo, found, shown, refused)
    items = [*map(as_item, shown), *refused]
    if was_examined and not _has_fixer(repo) and (chosen.mended if chosen else not shown):
        where = f" (see {one_line(report.affected_files[0])})" if report.affected_files and not chosen else ""
        cause = f"the checkup found no {'further ' * bool(chosen)}fault in the checkout. "
        cause += f"If this is a bug in the code{where}, no fixer is configured to take it."
        remedy = f"{NEXT}Look into the error. {_TURN_ON}"
        return Notes(NextStep.SKIP_OR_FETCH_PERSON, cause, remedy=remedy, tried=items)
    if not shown:
        return Notes(NextStep.SKIP_OR_FETCH_PERSON, "no playbook matches this error.", tried=items)
    if not chosen and len(shown) == 1 and shown[0].playbook in repo.packaged_playbooks:
        return Notes(NextStep.SKIP_OR_FETCH_PERSON, f"{shown[0].why}.", tried=refused)
    decisive = as_item(chosen) if chosen else None
    if chosen and chosen.is_outdated and chosen.reason == Reason.NOT_FIXED:
        cause = "resolverd tried, and could not fix this. The checkout has changed since, so a retry may end otherwise."
        return Notes(NextStep.FETCH_PERSON, cause, tried=items, decisive=decisive)
    return Notes(
        *_ADVICE[Reason(chosen.reason or "") if chosen else Reason.NO_PLAYBOOK], tried=items, decisive=decisive
    )


def _from_finding(repo: Repo, found: Tried, shown: Sequence[Tried], refused: Sequence[Item]) -> Notes:
    rest = [replace(each, cause="", remedy="") for each in shown if each.why]
    if found.is_certain:
        # The finding has said why our recipes declined, and what the last retry printed.
        rest = [each for each in rest if each.reason or each.playbook not in repo.packaged_playbooks]
        rest = [replace(each, output="") if each.mended else each for each in rest]
    hint = (
        ""
        if found.is_certain or _has_fixer(repo)
        else f"If it is a bug in the code, no fixer is configured. {_TURN_ON}"
    )
    step = NextStep.SKIP_OR_CHANGE_CALL if found.reason == Reason.NOT_A_BUG else NextStep.MEND
    items = (*map(as_item, rest), *refused)
    return Notes(step, found.cause, remedy=redact(f"{NEXT}{found.remedy}"), tried=items, footnotes=hint)


def as_item(tried: Tried) -> Item:
    if tried.playbook == CHECKUP.name and not tried.mended and (tried.cause or tried.reason != Reason.NOT_FIXED):
        return Item(f"The checkup found: {lines(f'{tried.cause} {tried.remedy}'.strip(), tried.why)}", tried.output)
    verb = _VERBS.get(tried.reason, " failed")
    return Item(tried.why if tried.mended else f"{tried.playbook}{verb}: {tried.why}", tried.output)


def _has_fixer(repo: Repo) -> bool:
    return any(is_set_up(repo, kind) for kind in FIXER_KINDS)
