"""An analysis in a few plain lines, for a report's notes and an agent's brief."""

from resolverd.triage import advice
from resolverd.triage.analyse import Analysis, Group, analyse
from resolverd.triage.markdown import status_line
from resolverd.triage.model import UNKNOWN_TOOL, Diagnostic, Parsed
from resolverd.util.text import last_lines, one_line


def summarise_output(parsed: Parsed, output: str, *, roomy: bool = False) -> str:
    """A command's output as a triage summary, or else its last lines, under its error if they lack that."""
    lines = 80 if roomy else 15
    is_known = any(each.tool != UNKNOWN_TOOL for each in parsed.errors)
    if not is_known and output.count("\n") <= lines:
        return last_lines(output, lines)
    analysis = analyse(parsed)
    if analysis.errors and not analysis.is_general:
        return summarise(analysis, roomy=roomy)
    end = last_lines(output, lines)
    errors = [group.first for group in analysis.groups[:1] if analysis.errors]
    return "\n".join([*(f"{describe(each)}\n…" for each in errors if each.headline[:40] not in end), end])


def summarise(analysis: Analysis, *, roomy: bool = False) -> str:
    most_groups, most_rows, most_lines = (12, 4, 6) if roomy else (5, 2, 1)
    lines = [f"Triage: {status_line(analysis)}"]
    for number, group in enumerate(analysis.groups[:most_groups], 1):
        lines += _group_lines(number, group, most_rows, most_lines)
    if rest := analysis.groups[most_groups:]:
        lines.append(f"And {sum(len(group.members) for group in rest):,} in {len(rest):,} more groups.")
    if analysis.raw_excerpt:
        lines += ["Raw excerpt, not parsed:", *analysis.raw_excerpt]
    return "\n".join(lines)


def describe(diagnostic: Diagnostic, width: int = 240) -> str:
    code = None if diagnostic.code == diagnostic.headline else diagnostic.code
    said = ": ".join(filter(None, [diagnostic.place, code, one_line(diagnostic.headline, width)]))
    return f"{said} (in {one_line(diagnostic.test)})" if diagnostic.test else said


def _group_lines(number: int, group: Group, most_rows: int, most_lines: int) -> list[str]:
    shown = group.direct[:most_rows]
    rows = [
        row
        for each in shown
        for row in (describe(each), *(f"  {one_line(more)}" for more in each.message.split("\n")[1:most_lines]))
    ]
    if group.cause:
        rows.insert(0, f"{advice.title(group, lambda text: f'`{one_line(text)}`')}. {advice.cascade(group)}".strip())
    rows += [f"and {len(group.members) - len(shown):,} more"] * (len(group.members) > len(shown))
    return [f"{number}. [{group.rank}] {rows[0]}", *(f"   {row}" for row in rows[1:])]
