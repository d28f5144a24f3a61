"""`answers` and `analyze`: what past reports show."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, repo_option
from resolverd.errors import UsageError
from resolverd.util.text import one_line
from resolverd.util.times import format_span, parse_since

_MOST_ROWS = 20
_Section = tuple[str, Sequence[str], Sequence[Sequence[object]]]


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
@json_option
@config_option
def answers(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find earlier resolutions of an error, or of one like it. TEXT may also be a report's whole key."""
    from resolverd.operations.analyze import find_answers

    found = find_answers(load_setup(), " ".join(words), limit)
    if as_json:
        output.say_json({"answers": found})
        return
    for each in found:
        about = f"{each['error_id']} in {os.path.basename(each['repo'])} ({each['likeness']}; {each['label']})"
        lines = (about, ""), (each["error_message"], "  Error: "), (each["resolution_notes"] or "", "  Notes: ")
        output.say("\n".join(output.wrapped(text, start) for text, start in lines) + "\n")
    if not found:
        output.say("No answer is known.")


@click.command()
@click.option("--since", metavar="WHEN", help="Filed since a time, or within a span such as 12h or 7d.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@repo_option
@json_option
@config_option
def analyze(since: str | None, markdown: bool, repos: tuple[str, ...], as_json: bool) -> int:
    """Show what recurs, what works, how fast, and at what cost."""
    from resolverd.operations import analyze as analysis
    from resolverd.operations.find import open_ledger

    if markdown and as_json:
        raise UsageError("--json and --markdown are two forms of one report; choose one")
    start, setup = parse_since(since, time.time()) if since else 0, load_setup(repos)
    with open_ledger(setup) as ledger:
        facts = analysis.analyze(setup, ledger, start)
    if as_json:
        output.say_json(facts)
    else:
        output.say("\n".join(_analysis_lines(facts, markdown)))
    return output.say_problems(facts["problems"])


def _analysis_lines(facts: dict[str, Any], markdown: bool) -> Iterator[str]:
    if markdown:
        yield "# resolverd's reports\n"
    yield from (f"- {line}" for line in _headlines(facts))
    for title, header, rows in _sections(facts):
        if not rows:
            continue
        cells = [[str(cell) for cell in row] for row in rows[:_MOST_ROWS]]
        if markdown:
            yield f"\n## {title}\n"
            yield from _markdown_table(header, cells)
        else:
            yield f"\n{title}"
            yield from output.table_lines([each.upper() for each in header], cells)
        if len(rows) > _MOST_ROWS:
            yield f"\n{len(rows) - _MOST_ROWS} more are in --json."


def _headlines(facts: dict[str, Any]) -> Iterator[str]:
    statuses = "".join(f", {count} {status}" for status, count in facts["by_status"].items())
    yield f"Reports{' since ' + facts['since'] if facts['since'] else ''}: {facts['reports']}{statuses}"
    if (speed := facts["time_to_answer"])["answered"]:
        median, share = format_span(speed["median_seconds"]), speed["share_within_300s"]
        yield f"Time to answer: median {median}; {share:.0%} within 300 s"
    yield "Spend: ${usd:.2f}; agent runs: {agent_runs}; hook runs: {hook_runs}".format(**facts["spend"])


def _sections(facts: dict[str, Any]) -> Iterator[_Section]:
    from resolverd.operations.find import distinct_names

    names = distinct_names(facts["by_repo"])
    recurring = [(e["count"], names[e["repo"]], e["error_message"]) for e in facts["recurring"]]
    yield "Recurring errors", ("Times", "Repo", "Error"), recurring
    regressions = [
        (e["key"][:8], e["regression_of"][:8], names[e["repo"]], e["error_message"]) for e in facts["regressions"]
    ]
    yield "Regressions", ("Report", "After", "Repo", "Error"), regressions
    playbooks = [
        (e["name"], e["done"], e["failed"], e["declined"], _percent(e["success_rate"])) for e in facts["playbooks"]
    ]
    yield "Playbooks", ("Name", "Done", "Failed", "Declined", "Success"), playbooks
    yield "By day", ("Day", "Reports"), list(facts["by_day"].items())[::-1]
    yield "By category", ("Category", "Reports"), list(facts["by_category"].items())
    yield "By repo", ("Repo", "Reports"), [(names[path], count) for path, count in facts["by_repo"].items()]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose cells are escaped, so that report text makes no link, image, tag or new column."""
    escaped = [[re.sub(r"[\\`*_\[\]<>|&~!]", r"\\\g<0>", one_line(cell, 300)) for cell in row] for row in rows]
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *escaped)]


COMMANDS = (answers, analyze)
