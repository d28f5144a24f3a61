"""Printing. Report text passes through here as plain text: never as markup, and never with its escapes."""

import contextlib
import io
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import click

from resolverd.util.text import one_line, printable

_COLOURS = {"critical": "red", "high": "yellow", "resolved": "green", "failed": "red", "running": "cyan"}
_COLOURS |= {"ok": "green", "yes": "green", "warn": "yellow", "fail": "red", "no": "red"}
_COLOURS |= {"awaiting-review": "yellow", "unproven": "yellow", "not-fixed": "red", "accepted": "green"}
_CLOSED_PIPE = 141
_LEAST_ROOM = 24


def tolerate_any_encoding() -> None:
    # Cron's locale may be ASCII, and a report may hold anything.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextlib.contextmanager
def exit_on_closed_pipe() -> Iterator[None]:
    """Exit silently, with the code of a tool that SIGPIPE ended. The signal itself would end the daemon too."""
    stdout = sys.stdout
    try:
        yield
        if stdout and not stdout.closed:
            stdout.flush()
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE)
    except SystemExit:
        # Click catches the error inside a command, and exits 1. The only sign is that it has wrapped the stream.
        if sys.stdout is not stdout:
            sys.exit(_CLOSED_PIPE)
        raise


def drop_unwritten() -> None:
    """Discard output that cannot be written. Python would try it again at exit, and exit 120 in place of our code."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream and not stream.closed:
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def warn(message: str) -> None:
    say_on_stderr(f"warning: {message}")


def say_fields(**fields: object) -> None:
    say("\n".join(f"{name + ':':10}{value}" for name, value in fields.items() if value))


def say_markdown(text: str) -> None:
    if not sys.stdout.isatty():
        say(text.rstrip())
        return
    from rich.console import Console
    from rich.markdown import Markdown

    # Links are spelled out, since not every terminal can follow one.
    Console().print(Markdown(printable(text), hyperlinks=False, code_theme="ansi_dark"))


def say_json(value: dict[str, object]) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def say_on_stderr(message: str, details: Iterable[str] = ()) -> None:
    with contextlib.suppress(OSError):
        headline = f"resolverd: {one_line(message.removeprefix('resolverd: '), 2000)}"
        say("\n  ".join([headline, *details]), err=True)


def say_json_error(message: str, details: Sequence[str] = ()) -> None:
    """Print an error as the one object of `--json`. It searches the arguments, as parsing may be what failed."""
    if "--json" in sys.argv[1:] and "exec" not in sys.argv[1:4]:  # There, it is the other command's flag.
        with contextlib.suppress(OSError):
            say_json({"error": message, "details": list(details)})


def say_problems(problems: Sequence[str]) -> int:
    """Print the problems, and return the exit code."""
    for problem in problems:
        say_on_stderr(problem)
    return 1 if problems else 0


def say_each(lines: Iterable[str], if_none: str) -> None:
    empty = True
    for line in lines:
        say(line)
        empty = False
    if empty and sys.stdout.isatty():
        say(if_none)


def say_tagged(tag: str, text: str) -> None:
    """Print a line after a coloured word, such as ok or fail."""
    line = wrapped(text, " " * 6)
    click.echo(click.style(tag.ljust(6), fg=_COLOURS.get(tag)) + line[6:], color=colour())


def wrapped(text: str, start: str) -> str:
    """Text wrapped at the terminal's width, but never inside a path. In a pipe it stays one line, for grep."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    return textwrap.fill(
        one_line(text, len(text) + 1),
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )


def short_path(path: object) -> str:
    home = os.path.expanduser("~/")
    return f"~/{str(path).removeprefix(home)}" if str(path).startswith(home) else str(path)


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    click.echo("\n".join(table_lines(header, rows, coloured=True)), color=colour())


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]], *, coloured: bool = False) -> list[str]:
    """One line a row. On a terminal the last column is cut to fit, or goes below its row if little would be left."""
    cells = [[one_line(cell, 300) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header) - 1)]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 300

    def pad(cell: str, width: int) -> str:
        return click.style(cell.ljust(width), fg=_COLOURS[cell]) if coloured and cell in _COLOURS else cell.ljust(width)

    if room >= min(_LEAST_ROOM, max(len(row[-1]) for row in cells)):
        return ["  ".join([*map(pad, row, widths), one_line(row[-1], max(room, 1))]) for row in cells]
    lines, width = ["  ".join(map(pad, cells[0], widths)).rstrip()], max(shutil.get_terminal_size().columns - 2, 16)
    for row in cells[1:]:
        lines += ["  ".join(map(pad, row, widths)).rstrip(), f"  {one_line(row[-1], width)}"]
    return lines


def colour() -> bool | None:
    """Whether to colour. None leaves it to click, which colours only a terminal."""
    return False if os.environ.get("NO_COLOR") else None
