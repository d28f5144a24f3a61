"""`review`: go through what needs a person, one error at a time."""

import sys
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.decide import ID_HELP, interruptible
from resolverd.cli.options import complete_id, config_option, json_option, load_setup, repo_option
from resolverd.errors import ResolverdError, explain
from resolverd.reports.report import short_key
from resolverd.util.text import one_line, plural, printable

if TYPE_CHECKING:
    from resolverd.operations.to_review import ToReview
    from resolverd.state.ledger.ledger import Ledger

_KEYS = {"a": "accept", "r": "reject", "d": "dismiss", "t": "retry", "s": "skip", "v": "view all", "q": "quit"}
_DIFF_LINES = 60
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(epilog=ID_HELP)
@click.argument("wanted", nargs=-1, metavar="[ID]...", shell_complete=complete_id)
@repo_option
@json_option
@config_option
def review(wanted: tuple[str, ...], repos: tuple[str, ...], as_json: bool) -> int:
    """Go through what needs you, and decide each error with one key.

    The keys can also come from a pipe, one to a line. With --json it only lists the errors.
    """
    from resolverd.operations.find import follow_moves, open_ledger
    from resolverd.operations.to_review import errors_to_review, read_again

    setup, problems, decided = load_setup(repos), list[str](), 0
    with open_ledger(setup) as ledger:
        follow_moves(setup, ledger)
        errors = errors_to_review(setup, wanted, problems)
        if as_json:
            current = filter(None, (read_again(each, ledger) for each in errors))
            output.say_json({"errors": [each.as_json() for each in current], "problems": problems})
            return output.say_problems(problems)
        for number, error in enumerate(errors, 1):
            if not (now := read_again(error, ledger)):
                continue
            _show(now, f"[{number}/{len(errors)}]")
            if (choice := _ask_and_decide(now, ledger)) == "quit":
                break
            decided += choice != "skip"
        left = len(errors_to_review(setup, (), []))
    need = f"{plural(left, 'error')} still {'needs' if left == 1 else 'need'} you." if left else "Nothing needs you."
    output.say(f"\nDecided {decided}. {need}" if errors else need)
    return output.say_problems(problems)


def _show(error: "ToReview", place: str) -> None:
    lead, times = error.lead, f"{len(error.keys)} times" * (len(error.keys) > 1)
    facts = (place, short_key(lead.key), error.repo_name, error.severity, lead.advice.state, times)
    click.secho(f"\n{printable('  '.join(filter(None, facts)))}", bold=True, color=output.colour())
    summary = "" if one_line(error.summary) in lead.advice.why else error.summary
    said = (("Error", lead.headline), ("Why", lead.advice.why), *(("Doubt", each) for each in error.doubts))
    for label, text in (*said, ("Fixer", summary), ("Proof", error.proof), ("Next", lead.advice.next_step)):
        if text:
            output.say(output.wrapped(text, f"  {label}:".ljust(9)))
    lines = printable(error.diff).splitlines()
    if lines:
        click.echo(f"\n{_coloured(lines[:_DIFF_LINES])}", color=output.colour())
    if lines[_DIFF_LINES:]:
        output.say(f"... and {plural(len(lines) - _DIFF_LINES, 'more line')}, which v shows")


def _ask_and_decide(error: "ToReview", ledger: "Ledger") -> str:
    """Returns the choice, once one has been carried out."""
    from resolverd.operations.decisions import decide

    keys = {key: word for key, word in _KEYS.items() if word not in error.obstacles}
    while True:
        choice = keys.get(key := _read_key("  ".join(f"[{key}] {word}" for key, word in keys.items())))
        if choice in ("skip", "quit"):
            return choice
        if choice is None:
            why = error.obstacles.get(_KEYS.get(key, ""))
            output.say(f"Cannot {_KEYS[key]} it: {why}." if why else "Press one of those keys.")
        elif choice == "view all":
            whole = [*printable(error.notes).splitlines(), "", *printable(error.diff).splitlines()]
            click.echo_via_pager(_coloured(whole), color=output.colour())
        elif (reason := _read_line("What is wrong with it? ") if choice == "reject" else "") or choice != "reject":
            try:
                with interruptible(choice):
                    output.say(decide(choice, error.found, ledger, reason=reason).message)
                return choice
            except (ResolverdError, OSError) as refusal:
                details = refusal.details if isinstance(refusal, ResolverdError) else ()
                output.say_on_stderr(explain(refusal, error.found.file), details)
                # Keys from a pipe were meant for the errors that follow.
                if not sys.stdin.isatty():
                    return "skip"


def _read_key(prompt: str) -> str:
    if not sys.stdin.isatty():
        return _read_line(f"{prompt} ", at_end="q")[:1].lower()
    click.echo(f"{prompt} ", nl=False)
    try:
        key = click.getchar().lower()
    except EOFError:
        key = "q"
    output.say(key if key.isalpha() else "")
    return key


def _read_line(prompt: str, at_end: str = "") -> str:
    click.echo(prompt, nl=False)
    line = sys.stdin.readline()
    if not sys.stdin.isatty():
        output.say(line.strip())
    return line.strip() if line else at_end


def _coloured(lines: list[str]) -> str:
    return "\n".join(click.style(line, fg=_DIFF_COLOURS.get(line[:1])) for line in lines)
