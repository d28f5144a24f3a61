"""`list`, `show`, `retry`, `resolve`, `cancel` and `undo`: look at reports, and act on one."""

import shutil
import sys
import textwrap
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import complete_id, config_option, json_option, load_setup, open_report, repo_option
from resolverd.reports.report import CATEGORIES, SEVERITIES
from resolverd.util.text import one_line

id_argument = click.argument("wanted", metavar="ID", shell_complete=complete_id)
_ID_HELP = "ID is an error id, a key from `resolverd list`, a file name, or the start of one."
_LINKS = {"duplicate_of": "same as", "regression_of": "recurs", "regressed_by": "regressed"}


def _one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@click.command("list")
@click.option("--status", multiple=True, type=_one_of("pending", "in_progress", "resolved", "failed"))
@click.option("--severity", multiple=True, type=_one_of(*SEVERITIES))
@click.option("--category", multiple=True, type=_one_of(*CATEGORIES))
@click.option("--reason", multiple=True, metavar="REASON", help="Why it failed, such as awaiting-review.")
@click.option("--since", metavar="WHEN", help="Filed since a time, or within a span such as 90m, 12h or 7d.")
@click.option("--search", metavar="TEXT", help="In the error's message, in any case.")
@click.option("--limit", type=click.IntRange(0), metavar="N")
@repo_option
@json_option
@config_option
def list_reports(repos: tuple[str, ...], as_json: bool, limit: int | None, **filters: Any) -> int:
    """List reports, open ones first.

    A filter that is given twice takes either value.
    """
    from resolverd.operations.details import summary_of
    from resolverd.operations.find import all_reports, distinct_names
    from resolverd.operations.report_index import ReportIndex
    from resolverd.operations.row_filter import RowFilter

    wanted = RowFilter.of(**filters)
    reports = all_reports(load_setup(repos))
    checkouts = {found.repo.path: found.repo for found in reports.found}.values()
    keys = {row.key for row in ReportIndex().rows(checkouts, []) if wanted.matches(row)}
    summaries = [summary_of(found) for found in [each for each in reports.found if each.key in keys][:limit]]
    if as_json:
        output.say_json({"reports": summaries, "problems": reports.problems})
    elif summaries:
        # An id can take half of a terminal's line, and a key serves as well.
        with_id = not sys.stdout.isatty() or shutil.get_terminal_size().columns >= 120
        names = distinct_names({str(found.repo.path) for found in reports.found}, 20)
        rows = [
            (
                each["key"][:8],
                *([one_line(each["error_id"], 36)] if with_id else []),
                names[each["repo"]],
                each["severity"],
                each["resolution_status"],
                each["error_message"],
            )
            for each in summaries
        ]
        output.say_table(("KEY", *(["ID"] if with_id else []), "REPO", "SEVERITY", "STATUS", "ERROR"), rows)
    else:
        output.say("No reports.")
    return output.say_problems(reports.problems)


@click.command(epilog=_ID_HELP)
@id_argument
@repo_option
@json_option
@config_option
def show(wanted: str, repos: tuple[str, ...], as_json: bool) -> None:
    """Show a report, its notes, timeline, proof and diff."""
    from resolverd.operations.details import details_of

    with open_report(wanted, repos) as (found, ledger):
        details = details_of(found, ledger)
    if as_json:
        output.say_json(details)
    else:
        output.say(_report_text(details))


def _report_text(details: dict[str, Any]) -> str:
    from resolverd.operations.details import proof_in_words

    labels = {"error_id": "id", "resolution_status": "status", "timestamp": "filed", **_LINKS}
    facts = ("error_id", "key", "resolution_status", "reason", "playbook", "proof", "severity", "category", "timestamp")
    places = {"repo": details["worktree_of"], "worktree": details["repo"]} if details["worktree_of"] else {}
    shown = {key: details[key] for key in (*facts, *_LINKS)} | places | {"file": details["file"]}
    lines = [f"{labels.get(key, key):<9} {one_line(value, 500)}" for key, value in shown.items() if value]
    sections = {
        "Error": details["error_message"],
        "Trace": details["stack_trace"],
        "Notes": details["resolution_notes"],
        "Reporter's notes": details["reporter_notes"],
        "Timeline": "\n".join(f"{each['at']}  {each['what']}" for each in details["timeline"]),
        "Proof": proof_in_words(details),
        "Diff": details["diff"] or "",
        "Logs": f"resolverd logs {details['key'][:8]}" if details["attempts"] else "",
    }
    for title, text in sections.items():
        if not text.strip():
            continue
        lines += ["", title]
        if title not in ("Trace", "Diff") and sys.stdout.isatty():
            lines += [output.wrapped(line, " " * (2 + len(line) - len(line.lstrip()))) for line in text.splitlines()]
        else:
            lines.append(textwrap.indent(text.strip("\n"), "  "))
    return "\n".join(lines)


COMMANDS = (list_reports, show)
