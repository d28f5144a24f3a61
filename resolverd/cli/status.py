"""`status`: what is running, waiting and held up."""

import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, repo_option
from resolverd.errors import UsageError
from resolverd.reports.report import short_key
from resolverd.util.text import plural
from resolverd.util.times import format_span

# Past this many, repos with nothing to show are only counted.
_FEW_REPOS = 12


@click.command()
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@repo_option
@json_option
@config_option
def status(watch: bool, repos: tuple[str, ...], as_json: bool) -> None:
    """Show what is running, waiting and held up."""
    from resolverd.operations.find import open_ledger
    from resolverd.operations.status import status as gather

    def read_status() -> dict[str, Any]:
        setup = load_setup(repos, salvage=True)
        with open_ledger(setup) as ledger:
            return gather(setup, ledger)

    if as_json and watch:
        raise UsageError("--json prints one object, so it cannot --watch; call it in a loop")
    if as_json:
        output.say_json(read_status())
    elif not watch:
        output.say(status_text(read_status()))
    elif sys.stdout.isatty():
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False, screen=True) as screen:
            while True:
                screen.update(Text(status_text(read_status())), refresh=True)
                time.sleep(1)
    else:
        shown = None
        while True:
            facts = read_status()
            # In a pipe, only when more than the clock has moved.
            if (timeless := status_text(facts, with_times=False)) != shown:
                output.say(f"{status_text(facts)}\n")
            shown = timeless
            time.sleep(1)


def status_text(facts: dict[str, Any], *, with_times: bool = True) -> str:
    """The status as text. Without their times, two texts are equal if only the clock has moved between them."""
    from resolverd.operations.find import distinct_names
    from resolverd.operations.service.managers import how_to_start, manager_for

    def span(seconds: float) -> str:
        return format_span(seconds) if with_times else ""

    up = [f"up for {span(each['seconds'])} (pid {each['pid']})" for each in facts["daemons"]]
    up += ["none; a timer is installed to run `once` every minute"] if facts["timer"] and not up else []
    spend, names = facts["spend"], distinct_names(repo["path"] for repo in facts["repos"])
    head = [
        f"Daemon: {', '.join(up) or f'not running. Start it with {how_to_start(manager_for())}.'}",
        f"Spend in 24 h: ${spend['agent']['usd']:.2f}, {plural(spend['agent']['runs'], 'agent run')}, "
        f"{plural(spend['hook']['runs'], 'hook run')}",
    ]
    running = [
        (short_key(each["key"]), names[repo["path"]], each["playbook"] or "?", span(each["seconds"]), each["headline"])
        for repo in facts["repos"]
        for each in repo["running"]
    ]
    on_workers = [
        (short_key(each["key"]), each["worker"] or "-", each["progress"])
        for repo in facts["repos"]
        for each in repo["running"]
        if each["progress"]
    ]
    attention = [output.wrapped(line, "- ") for line in _needing_attention(facts, names, with_times)]
    sections = [
        head,
        _queue_table(facts["repos"], names, "by timer" if facts["timer"] else "no daemon"),
        output.table_lines(("RUNNING", "REPO", "PLAYBOOK", "FOR", "ERROR"), running) if running else [],
        output.table_lines(("HANDED OVER", "WORKER", "PROGRESS"), on_workers) if on_workers else [],
        ["Needs attention", *attention] if attention else [],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _queue_table(repos: list[dict[str, Any]], names: dict[str, str], without_daemon: str) -> list[str]:
    from resolverd.operations.find import count_checkouts

    if not repos:
        return ["No repos. List them in the config; with none yet, `resolverd init DIR` does."]
    shown = [
        repo
        for repo in repos
        if len(repos) <= _FEW_REPOS or any(repo["waiting"].values()) or repo["needs_you"] or repo["running"]
    ]
    rows = [
        (
            names[repo["path"]],
            *(str(count or "-") for count in (*repo["waiting"].values(), repo["needs_you"].total())),
            without_daemon if repo["state"] == "watched" and not repo["has_daemon"] else repo["state"],
        )
        for repo in shown
    ]
    lines = (
        output.table_lines(("REPO", "CRITICAL", "HIGH", "MEDIUM", "LOW", "NEEDS YOU", "STATE"), rows) if rows else []
    )
    hidden = [repo["worktree_of"] for repo in repos if repo not in shown]
    return [*lines, f"{count_checkouts(hidden)} with nothing to do."] if hidden else lines


def _needing_attention(facts: dict[str, Any], names: dict[str, str], with_times: bool) -> Iterator[str]:
    from resolverd.operations.notices import notices_in

    yield from notices_in(facts, names, with_times=with_times)
    for repo in facts["repos"]:
        if count := repo["needs_you"].total():
            reasons = ", ".join(f"{number} {reason}" for reason, number in repo["needs_you"].most_common())
            yield f"{names[repo['path']]} needs you for {plural(count, 'error')} ({reasons}): resolverd review"
