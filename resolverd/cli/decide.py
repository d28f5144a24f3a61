"""`accept`, `reject`, `dismiss`, `retry`, `resolve`, `cancel` and `undo`: a person's decisions."""

import contextlib
import signal
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from resolverd.cli import output
from resolverd.cli.options import complete_id, config_option, json_option, load_setup, open_report, repo_option
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.reports.report import CATEGORIES, SEVERITIES, short_key
from resolverd.util.text import plural
from resolverd.util.times import parse_since

if TYPE_CHECKING:
    from resolverd.operations.find import FoundReport

ID_HELP = "ID is a key from `resolverd list`, an error id, a file name, or the start of one."
_id_argument = click.argument("wanted", metavar="ID", shell_complete=complete_id)
_ids_argument = click.argument("wanted", nargs=-1, required=True, metavar="ID...", shell_complete=complete_id)


@click.command(epilog=ID_HELP)
@_ids_argument
@repo_option
@json_option
@config_option
def accept(wanted: tuple[str, ...], repos: tuple[str, ...], as_json: bool) -> int:
    """Land a fix that awaits review, or an unproven change.

    It is merged into your working tree, checked there, and left uncommitted. On a conflict nothing changes.
    """
    return _decide_each("accept", wanted, repos, as_json)


@click.command(epilog=ID_HELP)
@_ids_argument
@click.option("--reason", required=True, metavar="TEXT", help="What is wrong with it. The next fixer is told.")
@repo_option
@json_option
@config_option
def reject(wanted: tuple[str, ...], reason: str, repos: tuple[str, ...], as_json: bool) -> int:
    """Turn down a fix that awaits review, or an unproven change."""
    if not reason.strip():
        raise UsageError("--reason is empty; say what is wrong with the fix")
    return _decide_each("reject", wanted, repos, as_json, reason)


@click.command(epilog=ID_HELP)
@click.argument("wanted", nargs=-1, metavar="[ID]...", shell_complete=complete_id)
@click.option("--all", "every", is_flag=True, help="Every failure, except fixes that await review.")
@click.option("--reason", multiple=True, metavar="REASON", help="Why it failed, such as no-playbook.")
@click.option("--severity", multiple=True, type=click.Choice(SEVERITIES, case_sensitive=False))
@click.option("--category", multiple=True, type=click.Choice(CATEGORIES, case_sensitive=False))
@click.option("--playbook", multiple=True, metavar="NAME")
@click.option("--search", metavar="WORDS", help="As for `list`.")
@click.option("--since", metavar="WHEN", help="Filed since a time, or within a span such as 12h or 7d.")
@click.option("--before", metavar="WHEN", help="Filed before a time, or longer ago than a span.")
@click.option("--dry-run", is_flag=True, help="List them, and change nothing.")
@repo_option
@json_option
@config_option
def dismiss(
    wanted: tuple[str, ...], every: bool, dry_run: bool, repos: tuple[str, ...], as_json: bool, **filters: Any
) -> int:
    """Clear failures, by ID or by filter.

    They leave what needs you, and are not taken up again unless you `retry` one.
    """
    from resolverd.operations import dismissal
    from resolverd.operations.find import find_report, open_ledger
    from resolverd.operations.row_filter import RowFilter

    # A blank search matches everything, which is not what an empty variable in a script means.
    filters["search"] = (filters["search"] or "").strip()
    has_filter = every or any(filters.values())
    if wanted and has_filter:
        raise UsageError("there are both IDs and a filter; give one or the other")
    if not wanted and not has_filter and not repos:
        raise UsageError("nothing is named; give an ID, a filter such as --reason no-playbook, or --all")
    if wanted and not dry_run:
        return _decide_each("dismiss", wanted, repos, as_json)
    setup, problems, before = load_setup(repos), list[str](), filters.pop("before")
    if wanted:
        chosen = list(
            {each.key: each for name in wanted for each in dismissal.covered(find_report(setup, name))}.values()
        )
    else:
        until = parse_since(before, time.time()) if before else float("inf")
        chosen = dismissal.matching(setup, RowFilter.of(**filters), until, problems)
    if not dry_run:
        with open_ledger(setup) as ledger:
            keys = set(dismissal.dismiss_each(chosen, ledger))
        problems += [
            f"{short_key(each.key)} changed meanwhile, and was left" for each in chosen if each.key not in keys
        ]
        chosen = [each for each in chosen if each.key in keys]
    _say_dismissed(chosen, problems, dry_run=dry_run, as_json=as_json)
    return output.say_problems(problems)


@click.command(epilog=ID_HELP)
@_id_argument
@repo_option
@config_option
def retry(wanted: str, repos: tuple[str, ...]) -> None:
    """Make a report pending again."""
    from resolverd.operations import report_actions

    with open_report(wanted, repos) as (found, ledger):
        keys = report_actions.retry(found, ledger)
    output.say(f"{_it(keys)} pending. The daemon takes it, or the next `resolverd once`.")


@click.command(epilog=ID_HELP)
@_id_argument
@click.option("--notes", required=True, metavar="TEXT", help="What the waiting reporter is told.")
@repo_option
@config_option
def resolve(wanted: str, notes: str, repos: tuple[str, ...]) -> None:
    """Close a report and its duplicates by hand."""
    from resolverd.operations import report_actions

    with open_report(wanted, repos) as (found, ledger):
        keys = report_actions.mark_resolved(found, notes, ledger)
    output.say(f"{_it(keys)} resolved and archived.")


@click.command(epilog=ID_HELP)
@_id_argument
@repo_option
@config_option
def cancel(wanted: str, repos: tuple[str, ...]) -> None:
    """Stop work on a report, and fail it."""
    from resolverd.operations import report_actions

    with open_report(wanted, repos) as (found, ledger):
        keys = report_actions.cancel(found, ledger)
    output.say(f"{_it(keys)} cancelled. `resolverd retry` starts it afresh.")


@click.command(epilog=ID_HELP)
@_id_argument
@repo_option
@config_option
def undo(wanted: str, repos: tuple[str, ...]) -> None:
    """Take a landed fix back out, and rebuild.

    Its report and the duplicates fail. If the fix was committed, staged, stashed or edited since, says what to do.
    """
    from resolverd.fixes.change import name_some
    from resolverd.operations import undo
    from resolverd.operations.find import open_ledger
    from resolverd.operations.find_fix import find_fix

    setup = load_setup(repos)
    with open_ledger(setup) as ledger:
        undone = undo.undo(find_fix(setup, ledger, wanted), ledger)
    output.say(f"Put back as before the fix: {name_some(undone.paths)}")
    if undone.failed:
        output.say(f"Failed as cancelled: {name_some(short_key(key) for key in undone.failed)}")


@contextlib.contextmanager
def interruptible(action: str) -> Iterator[None]:
    """Takes SIGTERM and a closed terminal as Ctrl-C, so that neither leaves an unchecked fix or a command behind."""
    with contextlib.ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # Not if it is ignored, as nohup leaves it.
                restore.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        try:
            yield
        except KeyboardInterrupt:
            if action == "accept":
                output.say_on_stderr("stopped; a fix still being checked is taken back, but not what was built from it")
            raise


def _decide_each(action: str, wanted: Sequence[str], repos: Sequence[str], as_json: bool, reason: str = "") -> int:
    """A wrong ID stops them all before any is touched. After that, one that cannot be decided stops no other."""
    from resolverd.operations.decisions import decide
    from resolverd.operations.find import find_report, follow_moves, open_ledger

    setup, entries, problems = load_setup(repos), [], []
    with open_ledger(setup) as ledger:
        follow_moves(setup, ledger)
        for key in dict.fromkeys([find_report(setup, name).key for name in wanted]):
            # Read again, since deciding an earlier one may have covered it.
            found = find_report(setup, key)
            try:
                with interruptible(action):
                    decided = decide(action, found, ledger, reason=reason)
            except (ResolverdError, OSError) as error:
                problems.append(explain(error, found.file))
                output.say_on_stderr(problems[-1], error.details if isinstance(error, ResolverdError) else ())
                entries.append(_entry(found, problems[-1], (), is_done=False))
                continue
            entries.append(_entry(found, decided.message, decided.keys))
            if not as_json:
                output.say(decided.message)
    if as_json:
        output.say_json({"reports": entries, "dry_run": False, "problems": problems})
    return int(bool(problems))


def _say_dismissed(reports: Sequence["FoundReport"], problems: list[str], *, dry_run: bool, as_json: bool) -> None:
    from resolverd.operations.advice import headline_of

    verb = "Would dismiss" if dry_run else "Dismissed"
    if as_json:
        entries = [_entry(each, f"{verb} {short_key(each.key)}.", [each.key], is_done=not dry_run) for each in reports]
        output.say_json({"reports": entries, "dry_run": dry_run, "problems": problems})
        return
    rows = [
        (short_key(each.key), each.repo.label, each.filed.report.reason, headline_of(each.filed.report))
        for each in reports
    ]
    if rows:
        output.say_table(("KEY", "REPO", "REASON", "ERROR"), rows)
    output.say(f"{verb} {plural(len(rows), 'report')}.")


def _entry(found: "FoundReport", message: str, keys: Sequence[str], *, is_done: bool = True) -> dict[str, object]:
    named = {"key": found.key, "error_id": found.filed.report.error_id, "repo": str(found.repo.path)}
    return {**named, "done": is_done, "message": message, "changed": list(keys)}


def _it(keys: Sequence[str]) -> str:
    first = short_key(keys[0])
    return f"{first} and {plural(len(keys) - 1, 'duplicate')} are" if keys[1:] else f"{first} is"


COMMANDS = (accept, reject, dismiss, retry, resolve, cancel, undo)
