"""Printing. Report text passes through here as plain text: never as markup, and never with its escapes."""

import contextlib
import io
import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence

import click

from resolverd.text import one_line, printable

_COLOURS = {"critical": "red", "high": "yellow", "resolved": "green", "failed": "red", "in_progress": "cyan"}


def tolerate_any_encoding() -> None:
    """Cron's locale may be ASCII, and a report may hold anything."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_json(value: dict[str, object]) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def complain(message: str, details: Iterable[str] = ()) -> None:
    with contextlib.suppress(OSError):
        lines = [
            f"resolverd: {one_line(message.removeprefix('resolverd: '), 2000)}",
            *(f"  {line}" for line in details),
        ]
        click.echo(printable("\n".join(lines)), err=True)


def error_as_json(message: str, details: Sequence[str] = ()) -> None:
    """`--json` always prints one object. The arguments are searched because parsing them may be what failed."""
    if "--json" in sys.argv[1:]:
        with contextlib.suppress(OSError):
            say_json({"error": message, "details": list(details)})


def exit_code(problems: Sequence[str]) -> int:
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """One line a row. On a terminal the last column is cut to fit; in a pipe there is room for all."""
    cells = [[one_line(cell, 300) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header) - 1)]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 300
    colour = False if os.environ.get("NO_COLOR") else None
    for row in cells:
        padded = [
            click.style(cell.ljust(width), fg=_COLOURS.get(cell)) for cell, width in zip(row, widths, strict=False)
        ]
        line = "  ".join([*padded, one_line(row[-1], max(room, 16))])
        click.echo(line, color=colour)
