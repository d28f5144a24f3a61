"""`logs`: recent events, or the output of one report's commands."""

import json
import sys
import time
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import complete_id, config_option, json_option, load_to_look, repo_option
from resolverd.errors import UsageError
from resolverd.util.text import one_line
from resolverd.util.times import parse_time


@click.command()
@click.argument("wanted", metavar="[ID]", required=False, shell_complete=complete_id)
@click.option("--follow", "-f", is_flag=True, help="Keep printing: until the report ends, or with no ID until Ctrl-C.")
@click.option("--lines", "-n", type=click.IntRange(0), default=100, show_default=True, help="Past events, with no ID.")
@repo_option
@json_option
@config_option
def logs(wanted: str | None, follow: bool, lines: int, repos: tuple[str, ...], as_json: bool) -> None:
    """Print recent events, or the output of one report's commands."""
    from resolverd.operations.find import open_ledger
    from resolverd.operations.gone import find_any
    from resolverd.operations.logs import attempt_lines, event_lines

    if as_json and follow:
        raise UsageError("--json prints one object, so it cannot --follow; the events in a pipe are JSON lines already")
    if wanted is None:
        found = event_lines(load_to_look().state, lines, follow=follow)
        if as_json:
            output.say_json({"events": list(filter(None, map(_parsed, found)))})
        else:
            output.say_each((_readable(line) if sys.stdout.isatty() else line for line in found), "No events yet.")
        return
    setup = load_to_look(repos)
    with open_ledger(setup) as ledger:
        report = find_any(setup, ledger, wanted)
        found = attempt_lines(report, ledger, follow=follow)
        if as_json:
            output.say_json({"key": report.key, "lines": list(found)})
        else:
            output.say_each(found, "No playbook has run on this report.")


def _parsed(line: str) -> dict[str, Any] | None:
    """The event on a line, or None if a full disk has torn the line."""
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


def _readable(line: str) -> str:
    event = _parsed(line) or {"event": line}
    moment = time.strftime("%b %d %H:%M:%S", time.localtime(parse_time(event.pop("timestamp", None)) or 0))
    level, name = event.pop("level", "info"), event.pop("event", "")
    details = " ".join(
        f"{key}={output.short_path(value) if key in ('repo', 'file') else value}" for key, value in event.items()
    )
    return one_line(f"{moment} {'' if level == 'info' else f'{level}: '}{name} {details}", 4000)
