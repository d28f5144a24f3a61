"""`resolverd status` as text."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from resolverd.cli import output
from resolverd.operations.find import distinct_names
from resolverd.operations.service.managers import how_to_start, manager_for
from resolverd.util.text import plural
from resolverd.util.times import format_span

# Past this many, repos with nothing to show are only counted.
_FEW_REPOS = 12
_COUNTDOWN = re.compile(r"tried again in [^,]*")


def status_text(facts: dict[str, Any], *, with_times: bool = True) -> str:
    """Without its times, two pages are equal if only the clock has moved between them."""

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
        (each["key"][:8], names[repo["path"]], each["playbook"] or "?", span(each["seconds"]), each["error_message"])
        for repo in facts["repos"]
        for each in repo["running"]
    ]
    attention = [
        output.wrapped(line if with_times else _COUNTDOWN.sub("", line), "- ")
        for line in _needing_attention(facts, names)
    ]
    sections = [
        head,
        _queues(facts["repos"], names),
        output.table_lines(("RUNNING", "REPO", "PLAYBOOK", "FOR", "ERROR"), running) if running else [],
        ["Needs attention", *attention] if attention else [],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _queues(repos: list[dict[str, Any]], names: dict[str, str]) -> list[str]:
    if not repos:
        return ["No repos. List them in the config; with none yet, `resolverd init DIR` does."]
    shown = [
        repo
        for repo in repos
        if len(repos) <= _FEW_REPOS or any(repo["waiting"].values()) or repo["failed"] or repo["running"]
    ]
    rows = [
        (
            names[repo["path"]],
            *(str(count or "-") for count in (*repo["waiting"].values(), repo["failed"].total())),
            repo["state"],
        )
        for repo in shown
    ]
    lines = output.table_lines(("REPO", "CRITICAL", "HIGH", "MEDIUM", "LOW", "FAILED", "STATE"), rows) if rows else []
    return lines + (
        [f"{plural(len(repos) - len(shown), 'repo')} with no open report."] if len(shown) < len(repos) else []
    )


def _needing_attention(facts: dict[str, Any], names: dict[str, str]) -> Iterator[str]:
    yield from facts["problems"]
    if facts["paused"]:
        yield "All work is paused, and reports wait: resolverd resume"
    for each in facts["unavailable"]:
        yield f"The {each['fixer']} is unavailable: {each['why']}."
    if (notifications := facts["notifications"])["error"]:
        yield f"{plural(notifications['unsent'], 'notification')} unsent: {notifications['error']}"
    for repo in facts["repos"]:
        name, path = names[repo["path"]], shlex.quote(repo["path"])
        if repo["state"] == "untrusted":
            yield f"{name} is untrusted, so nothing runs there: resolverd trust {path}"
        elif repo["state"] == "paused" and not facts["paused"]:
            yield f"{name} is paused, and its reports wait: resolverd resume {path}"
        elif repo["state"] == "unwatched":
            yield f"Nothing watches {name}: add it to `repos` in the config."
        elif repo["state"] == "disabled":
            yield f"{name} has error_debugging turned off in its foundation-config.yaml."
        if repo["failed"]:
            reasons = ", ".join(f"{count} {reason}" for reason, count in repo["failed"].items())
            yield f"{name} has failed reports: {reasons}."
        yield from repo["problems"]
