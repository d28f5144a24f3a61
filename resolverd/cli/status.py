"""status and logs."""

import json
import sys
import time
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import complete_id, config_option, json_option, load_setup, open_report, repo_option
from resolverd.errors import UsageError
from resolverd.util.text import one_line


@click.command()
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@repo_option
@json_option
@config_option
def status(watch: bool, repos: tuple[str, ...], as_json: bool) -> None:
    """Show what is running, waiting and held up."""
    from resolverd.cli.status_text import status_text
    from resolverd.operations.find import open_ledger
    from resolverd.operations.status import status as gather

    def look() -> dict[str, Any]:
        setup = load_setup(repos)
        with open_ledger(setup) as ledger:
            return gather(setup, ledger)

    if as_json and watch:
        raise UsageError("--json prints one object, so it cannot --watch; call it in a loop")
    if as_json:
        output.say_json(look())
    elif not watch:
        output.say(status_text(look()))
    elif sys.stdout.isatty():
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False, screen=True) as screen:
            while True:
                screen.update(Text(status_text(look())), refresh=True)
                time.sleep(1)
    else:
        shown = None
        while True:
            facts = look()
            # In a pipe, only when more than the clock has moved.
            if (essence := status_text(facts, with_times=False)) != shown:
                output.say(f"{status_text(facts)}\n")
            shown = essence
            time.sleep(1)


@click.command()
@click.argument("wanted", metavar="[ID]", required=False, shell_complete=complete_id)
@click.option("--follow", "-f", is_flag=True, help="Keep printing: until the report ends, or with no ID until Ctrl-C.")
@click.option("--lines", "-n", type=click.IntRange(0), default=100, show_default=True, help="Past events, with no ID.")
@repo_option
@json_option
@config_option
def logs(wanted: str | None, follow: bool, lines: int, repos: tuple[str, ...], as_json: bool) -> None:
    """Print recent events, or the output of one report's commands."""
    from resolverd.operations.logs import attempt_lines, event_lines

    if as_json and follow:
        raise UsageError("--json prints one object, so it cannot --follow; the events in a pipe are JSON lines already")
    if wanted is None:
        found = event_lines(load_setup(at_all_costs=True).state, lines, follow=follow)
        if as_json:
            output.say_json({"events": list(filter(None, map(_parsed, found)))})
        else:
            output.say_each((_readable(line) if sys.stdout.isatty() else line for line in found), "No events yet.")
        return
    with open_report(wanted, repos) as (report, ledger):
        found = attempt_lines(report, ledger, follow=follow)
        if as_json:
            output.say_json({"key": report.key, "lines": list(found)})
        else:
            output.say_each(found, "No playbook has run on this report.")


def _parsed(line: str) -> dict[str, Any] | None:
    """None for a line that a full disk has torn."""
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


def _readable(line: str) -> str:
    from resolverd.util.times import parse_time

    event = _parsed(line) or {"event": line}
    moment = time.strftime("%b %d %H:%M:%S", time.localtime(parse_time(event.pop("timestamp", None)) or 0))
    level, name = event.pop("level", "info"), event.pop("event", "")
    details = " ".join(
        f"{key}={output.short(value) if key in ('repo', 'file') else value}" for key, value in event.items()
    )
    return one_line(f"{moment} {'' if level == 'info' else f'{level}: '}{name} {details}", 4000)


COMMANDS = (status, logs)
