"""The third step: an analysis becomes Markdown. Whatever came from the log is scrubbed, and set as code."""

import re
from collections.abc import Iterator, Sequence

from resolverd.redact import redact
from resolverd.reports.markdown import fenced
from resolverd.triage import advice
from resolverd.triage.analyse import Analysis, Group, LogStatus, by_code, by_module
from resolverd.triage.model import Diagnostic
from resolverd.triage.tools import TOOLS
from resolverd.util.text import one_line, plural

_SHORT, _LARGE = 10, 100
_DETAILED, _MOST_COUNTED, _MOST_MODULES = 10, 200, 30
# A group in detail takes up to 19 lines without its source, and there are at most 99. This keeps the whole under 2,000.
_MOST_LINES = 1850


def to_markdown(analysis: Analysis, project: advice.ProjectInfo) -> str:
    count, groups = len(analysis.diagnostics), analysis.groups
    blocks = ["# Triage", f"**Status:** {status_line(analysis)}"]
    if 0 < count < _SHORT:
        blocks += ["## Top issues", "\n".join(_summary(number, group) for number, group in enumerate(groups, 1))]
    elif count:
        blocks += ["## Top issues", "\n".join(_top(number, group) for number, group in enumerate(groups[:5], 1))]
        blocks += _groups(groups if count < _LARGE else groups[:_DETAILED], project)
    if count >= _LARGE:
        blocks += [*_counted(groups[_DETAILED:]), *_spread(analysis)]
    if analysis.raw_excerpt:
        excerpt = fenced(redact("\n".join(analysis.raw_excerpt)))
        blocks += ["## Raw excerpt", "This part could not be parsed, and is shown as it is in the log.", excerpt]
    if groups:
        blocks += _next_steps(analysis, project)
    return "\n\n".join(blocks) + "\n"


def status_line(analysis: Analysis) -> str:
    errors, total = analysis.errors, len(analysis.diagnostics)
    found = f"{plural(errors, 'error')} and {plural(total - errors, 'warning')}"
    tools = ", ".join(analysis.tools).replace("unknown", "an unknown tool")
    found += f" from {tools}, in {plural(len(analysis.groups), 'group')}."
    text = {
        LogStatus.FAILED: f"failed. {found}",
        LogStatus.WARNINGS: f"warnings only. {found}",
        LogStatus.UNPARSED: "not parsed. Nothing in this log is in a known format for errors."
        + f" {found}" * bool(total),
        LogStatus.CLEAN: "clean. No errors or warnings were found.",
        LogStatus.EMPTY: "the log is empty, so there is nothing to triage.",
        LogStatus.BINARY: "this is binary, not a text log. If it is compressed, unpack it first.",
    }[analysis.status]
    fixable = sum(each.fixable for each in analysis.diagnostics)
    text += f" {fixable} auto-fixable." * bool(fixable)
    text += f" At least {analysis.left_out:,} more are past the limit, and were left out." * bool(analysis.left_out)
    return text + " A tool stopped early, so there may be more." * analysis.stopped_early


def _span(text: str) -> str:
    """The text as a code span that nothing in it can close."""
    text = one_line(redact(text[:2000]), 240) or " "
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _summary(number: int, group: Group) -> str:
    notes = [f"**{group.rank.capitalize()}**", advice.title(group, _span) if group.cause else group.first.tool]
    notes += ["auto-fixable"] * bool(group.fixable) + ([f"[docs]({group.docs})"] if group.docs else [])
    notes += ["the root cause of these"] * group.is_cascade
    return "\n".join([f"{number}. {' · '.join(notes)}", *(f"   {_row(each)}" for each in group.members)])


def _top(number: int, group: Group) -> str:
    return f"{number}. **{group.rank.capitalize()}**: {advice.title(group, _span)} ({len(group.members):,})"


def _row(diagnostic: Diagnostic) -> str:
    text = f"{diagnostic.code}: {diagnostic.headline}" if diagnostic.code else diagnostic.headline
    place = f"{_span(diagnostic.place)} " if diagnostic.place else ""
    return f"- {place}{_span(text)}" + (f" in {_span(diagnostic.test)}" if diagnostic.test else "")


def _groups(groups: Sequence[Group], project: advice.ProjectInfo) -> list[str]:
    blocks = ["## Groups"]
    room = _MOST_LINES - sum(block.count("\n") + 2 for group in groups for block in _detail(0, group, ()))
    for number, group in enumerate(groups, 1):
        source = project.source(group.first) if room > 12 else ()
        room -= len(source) + 3 if source else 0
        blocks += _detail(number, group, source)
    return blocks


def _detail(number: int, group: Group, source: Sequence[str]) -> Iterator[str]:
    members = group.members
    facts = [f"**{group.rank.capitalize()}**", f"{len(members):,} from {group.first.tool}"]
    facts += ["blocks the build"] * group.blocks_build + [f"{group.fixable} auto-fixable"] * bool(group.fixable)
    facts += [f"[docs]({group.docs})"] if group.docs else []
    yield f"### {number}. {advice.title(group, _span)}"
    yield " · ".join(facts)
    if group.is_cascade:
        codes = ", ".join(f"{_span(name)} ({count})" for name, count in by_code(members).most_common(5))
        yield f"**Cascade.** {advice.cascade(group)} Codes: {codes}."
    shown = [*group.direct[:5], *group.knock_on[:2]]
    yield "\n".join([*map(_row, shown), *[f"- and {len(members) - len(shown):,} more"] * (len(members) > len(shown))])
    if source:
        yield fenced(redact("\n".join(source)))
    suggestion = advice.config_suggestion(group)
    yield f"**Fix.** {advice.step(group)}" + f" **Config.** {suggestion}" * bool(suggestion)


def _counted(groups: Sequence[Group]) -> list[str]:
    rows = [f"- {len(group.members):,}, {group.rank}: {advice.title(group, _span)}" for group in groups[:_MOST_COUNTED]]
    if rest := groups[_MOST_COUNTED:]:
        rows.append(f"- {sum(len(group.members) for group in rest):,} in {len(rest):,} more groups")
    return [f"## {plural(len(groups), 'other group')}", "\n".join(rows)] if groups else []


def _spread(analysis: Analysis) -> list[str]:
    modules = by_module(analysis.diagnostics).most_common()
    rows = [f"- {count:,} in {_span(name)}" for name, count in modules[:_MOST_MODULES]]
    if rest := modules[_MOST_MODULES:]:
        rows.append(f"- {sum(count for _, count in rest):,} in {len(rest):,} more modules")
    return ["## Spread by module", "\n".join(rows)]


def _next_steps(analysis: Analysis, project: advice.ProjectInfo) -> list[str]:
    steps = (
        f"{number}. {advice.title(group, _span)}: {advice.step(group)}"
        + f" That is {len(group.members):,} of {len(analysis.diagnostics):,}." * (len(group.members) > 1)
        for number, group in enumerate(analysis.groups[:3], 1)
    )
    fixes = list(dict.fromkeys(filter(None, (advice.command(group, project) for group in analysis.groups))))[:6]
    commands = [*fixes, *filter(None, (TOOLS[name].check for name in analysis.tools))]
    heading = "## Next steps: the top three fixes" if len(analysis.diagnostics) >= _LARGE else "## Next steps"
    return [heading, "\n".join(steps), *(["```sh\n" + "\n".join(commands) + "\n```"] if commands else [])]
