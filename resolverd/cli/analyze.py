"""`answers` and `analyze`: what past reports show."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, repo_option
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.reports.report import short_key
from resolverd.util.text import one_line, plural
from resolverd.util.times import format_span, parse_since

_MOST_ROWS = 20
_Section = tuple[str, Sequence[str], Sequence[Sequence[object]]]


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
@json_option
@config_option
def answers(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find earlier resolutions of an error, or of one like it. TEXT may also be a report's key."""
    from resolverd.operations.answers import find_answers
    from resolverd.operations.find import distinct_names, listings_to_read

    setup = load_setup()
    found = find_answers(setup, " ".join(words), limit)
    if as_json:
        output.say_json({"answers": found})
        return
    watched = (str(listing.path) for listing in listings_to_read(setup, required=False))
    names = distinct_names({*watched, *(each["repo"] for each in found)})
    for each in found:
        key, repo = short_key(each["key"]), names[each["repo"]]
        about = f"{key} {each['error_id']} in {repo} ({each['likeness']}; {each['label']})"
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
    """Show what recurs, what works, how fast, at what cost, and what it saved."""
    from resolverd.operations import analyze as analysis
    from resolverd.operations.find import listings_to_read, open_ledger
    from resolverd.operations.report_index import ReportIndex

    if markdown and as_json:
        raise UsageError("--json and --markdown are two forms of one report; choose one")
    start, setup = parse_since(since, time.time()) if since else 0, load_setup(repos)
    loaded, problems = [], []
    for listing in listings_to_read(setup, required=False):
        try:
            loaded.append(setup.repo(listing))
        except (ResolverdError, OSError) as error:
            problems.append(explain(error, listing.path))
    with open_ledger(setup) as ledger:
        facts = analysis.analyze(ledger, loaded, ReportIndex(), start, time.time())
    facts["problems"] += problems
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
    from resolverd.operations.analyze import spend_in_words
    from resolverd.operations.figures import percent

    statuses = dict(facts["by_status"])
    if in_review := facts["by_reason"].get("awaiting-review"):
        statuses |= {"failed": statuses["failed"] - in_review, "awaiting review": in_review}
    counts = "".join(f", {count} {status}" for status, count in statuses.items() if count)
    pruned = f" ({facts['pruned']} no longer kept)" if facts["pruned"] else ""
    yield f"Reports{' since ' + facts['since'] if facts['since'] else ''}: {facts['reports']}{counts}{pruned}"
    if (speed := facts["time_to_answer"])["share_within_300s"] is not None:
        median = f"median {format_span(speed['median_seconds'])}; " if speed["answered"] else ""
        waiting = f"; {speed['waiting']} still waiting" if speed["waiting"] else ""
        yield f"Time to answer: {median}{percent(speed['share_within_300s'])} within 300 s{waiting}"
    spend, saved = spend_in_words(facts["spend"]), facts["saved"]
    kinds = "agent runs: {agent_runs}; hook runs: {hook_runs}".format(**facts["spend"])
    yield f"Spend: {spend.amount} for {spend.runs}; {kinds}"
    mended, repeats = plural(saved["mended_with_no_model"], "error"), plural(saved["repeats_with_no_run"], "repeat")
    yield f"Saved: {mended} mended with no model; {repeats} answered with no run"


def _sections(facts: dict[str, Any]) -> Iterator[_Section]:
    from resolverd.operations.figures import SCORES, percent

    names = facts["repo_names"]
    recurring = [(_short_key(e), e["count"], names[e["repo"]], e["headline"]) for e in facts["recurring"]]
    yield "Recurring errors", ("Report", "Times", "Repo", "Error"), recurring
    regressions = [
        (_short_key(e), short_key(e["regression_of"]), names[e["repo"]], e["headline"])
        for e in facts["regressions"][::-1]
    ]
    yield "Regressions", ("Report", "After", "Repo", "Error"), regressions
    playbooks = [(e["name"], *(e[score] for score in SCORES), percent(e["success_rate"])) for e in facts["playbooks"]]
    yield (
        "Playbooks",
        ("Name", "Done", "Failed", "Declined", "In review", "No bug", "Unavailable", "Success"),
        playbooks,
    )
    yield "By day", ("Day", "Reports"), list(facts["by_day"].items())[::-1]
    yield "By category", ("Category", "Reports"), list(facts["by_category"].items())
    yield "By repo", ("Repo", "Reports"), [(names[path], count) for path, count in facts["by_repo"].items()]


def _short_key(report: dict[str, Any]) -> str:
    """What `show` takes, unless it would find nothing."""
    return "pruned" if report["is_pruned"] else short_key(report["key"])


def _markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose cells are escaped, so that report text makes no link, image, tag or new column."""
    escaped = [[re.sub(r"[\\`*_\[\]<>|&~!]", r"\\\g<0>", one_line(cell, 300)) for cell in row] for row in rows]
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *escaped)]


COMMANDS = (answers, analyze)
