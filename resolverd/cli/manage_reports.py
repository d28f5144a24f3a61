"""`list` and `show`: look at reports."""

import shutil
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from resolverd.cli import output
from resolverd.cli.decide import ID_HELP
from resolverd.cli.options import complete_id, config_option, json_option, load_to_look, repo_option
from resolverd.errors import UsageError
from resolverd.reports.report import CATEGORIES, SEVERITIES, short_key
from resolverd.util.text import one_line, plural
from resolverd.util.times import format_span

if TYPE_CHECKING:
    from resolverd.config.repos import Setup
    from resolverd.operations.error_rows import ErrorRow
    from resolverd.operations.find import ReportList
    from resolverd.operations.report_index import ReportRow

# An error id can take a third of a terminal's line, and the key serves as well.
_COLUMNS_FOR_ID = 160


def _one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@click.command("list")
@click.option("--status", multiple=True, type=_one_of("pending", "in_progress", "resolved", "failed"))
@click.option("--severity", multiple=True, type=_one_of(*SEVERITIES))
@click.option("--category", multiple=True, type=_one_of(*CATEGORIES))
@click.option("--reason", multiple=True, metavar="REASON", help="Why it failed, such as awaiting-review.")
@click.option("--playbook", multiple=True, metavar="NAME", help="The playbook that gave the outcome.")
@click.option("--since", metavar="WHEN", help="Filed since a time, or within a span such as 90m, 12h or 7d.")
@click.option("--search", metavar="WORDS", help="All of them, in any order and case: in the row or the whole message.")
@click.option("--all", "each_report", is_flag=True, help="A row for each report, rather than for each error.")
@click.option("--gone", is_flag=True, help="Instead, the pruned and deleted reports that the ledger remembers.")
@click.option("--limit", type=click.IntRange(0), metavar="N")
@repo_option
@json_option
@config_option
def list_reports(
    repos: tuple[str, ...], as_json: bool, each_report: bool, gone: bool, limit: int | None, **filters: Any
) -> int:
    """List errors, with what needs you first.

    A filter that is given twice takes either value. --json has an entry for each report.
    """
    from resolverd.operations.details import summary_of
    from resolverd.operations.error_rows import error_rows, report_rows
    from resolverd.operations.find import all_reports
    from resolverd.operations.report_index import rows_of
    from resolverd.operations.row_filter import RowFilter

    if gone and any(filters.values()):
        raise UsageError("--gone takes only --repo and --limit, since the ledger keeps too little for the rest")
    wanted, setup = RowFilter.of(**filters), load_to_look(repos)
    reports = all_reports(setup, required=not (gone or setup.problems))
    if gone:
        _list_gone(setup, reports, limit, as_json)
    elif as_json:
        is_filtered = any(filters.values())
        keys = {row.key for row in rows_of(reports) if wanted.matches(row)} if is_filtered else None
        chosen = [found for found in reports.found if keys is None or found.key in keys][:limit]
        output.say_json({"reports": list(map(summary_of, chosen)), "problems": [*setup.problems, *reports.problems]})
    else:
        rows = list(filter(wanted.matches, rows_of(reports, 20)))
        _say_errors(report_rows(rows) if each_report else error_rows(rows), limit, each_report)
    return output.say_problems(reports.problems)


@click.command(epilog=ID_HELP)
@click.argument("wanted", metavar="ID", shell_complete=complete_id)
@repo_option
@json_option
@config_option
def show(wanted: str, repos: tuple[str, ...], as_json: bool) -> None:
    """Show a report: your next step, its notes, timeline, proof and diff."""
    from dataclasses import asdict

    from resolverd.cli.report_text import report_text
    from resolverd.operations.advice import advice_for, headline_of
    from resolverd.operations.details import details_of
    from resolverd.operations.find import FoundReport, open_ledger
    from resolverd.operations.gone import details_of_gone, find_any
    from resolverd.operations.report_index import is_found_running

    setup = load_to_look(repos)
    with open_ledger(setup) as ledger:
        found = find_any(setup, ledger, wanted)
        if isinstance(found, FoundReport):
            advice = advice_for(found.filed.report, found.repo.path, is_running=is_found_running(found))
            details = details_of(found, ledger) | {
                "headline": headline_of(found.filed.report),
                "advice": asdict(advice),
            }
        else:
            details = details_of_gone(found, ledger)
    if as_json:
        output.say_json(details)
    else:
        output.say(report_text(details))


def _say_errors(errors: Sequence["ErrorRow"], limit: int | None, each_report: bool) -> None:
    from resolverd.operations.error_rows import Section

    if not errors:
        output.say("No reports.")
        return
    now = time.time()
    columns: dict[str, Callable[[ErrorRow], str]] = {
        "KEY": lambda error: short_key(error.lead.key),
        "ID": lambda error: one_line(error.lead.error_id, 36),
        "REPO": lambda error: error.lead.label,
        "SEVERITY": lambda error: error.severity,
        "STATE": lambda error: _state(error.lead),
        "COUNT": lambda error: str(len(error.reports)),
        "AGE": lambda error: format_span(now - min(each.filed_at for each in error.reports)),
        "ERROR": lambda error: error.lead.headline,
    }
    if sys.stdout.isatty() and shutil.get_terminal_size().columns < _COLUMNS_FOR_ID:
        del columns["ID"]
    if each_report:
        del columns["COUNT"]
    output.say_table(list(columns), [[cell(error) for cell in columns.values()] for error in errors[:limit]])
    if sys.stdout.isatty() and (count := sum(error.section is Section.NEEDS_YOU for error in errors)):
        needing = f"{plural(count, 'report' if each_report else 'error')} need{'s' * (count == 1)} you"
        output.say(f"\n{needing}: `resolverd review`, or `resolverd show KEY`.")


def _state(row: "ReportRow") -> str:
    """A failure's reason is spelled as `--reason` takes it."""
    from resolverd.reports.outcome import Reason

    is_own_word = row.status == "failed" and row.reason in list(Reason) and row.reason != Reason.CANCELLED
    return row.reason if is_own_word else row.advice.state


def _list_gone(setup: "Setup", there: "ReportList", limit: int | None, as_json: bool) -> None:
    from resolverd.operations.find import distinct_names, open_ledger
    from resolverd.operations.gone import gone_reports, summary_of_gone

    with open_ledger(setup) as ledger:
        summaries = list(map(summary_of_gone, gone_reports(setup, ledger, there)[:limit]))
    names = distinct_names({*map(str, there.repos), *(each["repo"] for each in summaries)}, 20)
    rows = [
        (
            short_key(each["key"]),
            names[each["repo"]],
            each["reason"] or each["resolution_status"] or "-",
            each["timestamp"][:10],
            each["error_message"],
        )
        for each in summaries
    ]
    if as_json:
        output.say_json({"reports": summaries, "problems": [*setup.problems, *there.problems]})
    elif rows:
        output.say_table(("KEY", "REPO", "ENDED AS", "FILED", "ERROR"), rows)
    else:
        output.say("The ledger remembers no report that is gone.")


COMMANDS = (list_reports, show)
