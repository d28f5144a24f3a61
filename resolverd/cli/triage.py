"""`triage`: the root causes in a build or test log."""

import json
import sys
from collections.abc import Iterator, Mapping

import click

from resolverd.cli import output
from resolverd.cli.options import json_option
from resolverd.errors import UsageError


@click.command()
@click.argument("log", default="-", metavar="[LOG|-]")
@click.option("--root", default=".", metavar="DIR", help="Where the build ran; it need not exist here. Default: here.")
@json_option
def triage(log: str, root: str, as_json: bool) -> None:
    """Turn a build or test log into its few root causes."""
    from resolverd.operations.triage import absolute_root, as_data, project_at, triage_file
    from resolverd.triage.markdown import to_markdown

    if log == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("there is no log to read; name one, or pipe one in: npm run build 2>&1 | resolverd triage")
    root = absolute_root(root)
    analysis = triage_file(log, root)
    if as_json:
        sys.stdout.writelines(_json_pieces(as_data(analysis, project_at(root))))
    else:
        output.say_markdown(to_markdown(analysis, project_at(root)))


def _json_pieces(data: Mapping[str, object]) -> Iterator[str]:
    """The JSON in pieces, one item to a line. Built whole, a huge result's text would take most of the memory."""
    for number, (key, value) in enumerate(data.items()):
        yield f"{',' if number else '{'}\n  {json.dumps(key)}: "
        if isinstance(value, Iterator):
            yield "["
            yield from (f"{',' if index else ''}\n    {json.dumps(item)}" for index, item in enumerate(value))
            yield "\n  ]"
        else:
            yield json.dumps(value)
    yield "\n}\n"
