"""`init`, `doctor`, `schema` and `completion`: set resolverd up, and check the result."""

import dataclasses
import os
import shlex
import signal
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.connect import connect, offer
from resolverd.cli.options import config_option, json_option, load_setup, named_config, repos_argument
from resolverd.config.preset_names import PRESET_NAMES
from resolverd.errors import UsageError
from resolverd.util.text import one_line, plural

if TYPE_CHECKING:
    from resolverd.operations.first_config import RepoSummary

_MOST_LISTED = 15


@click.command()
@click.argument("folders", nargs=-1, metavar="[DIR]...")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: trust the repos found, and leave the agents alone.")
@click.option("--agent", type=click.Choice(PRESET_NAMES), help="Turn this agent on.")
@click.option(
    "--skill",
    is_flag=True,
    help="Only write a /report skill into each DIR, or this repo. Add cursor or claude for one.",
)
@config_option
def init(folders: tuple[str, ...], yes: bool, agent: str | None, skill: bool) -> None:
    """Find your repos and write a first config.

    Each DIR is a repo or a folder of them. An existing config is never overwritten.
    """
    if skill:
        from resolverd.operations.skill import write_skills

        for file, is_new in write_skills(folders):
            output.say(f"Wrote {file}" if is_new else f"{file} exists already, and is left as it is.")
        return
    from resolverd.config.file import config_file, default_config
    from resolverd.config.repos import Setup
    from resolverd.operations import first_config
    from resolverd.util.files import create_atomically

    file = config_file(named_config())
    if os.path.lexists(file):
        raise UsageError(f"{file}: there is a config already, and it is left as it is; edit it, or pass --config NEW")
    setup, entries = Setup(default_config(file)), first_config.find_entries(folders)
    paths = dict.fromkeys(path for found in entries.values() for path in found)
    summaries = [first_config.inspect_repo(setup, path) for path in paths]
    _describe(summaries)
    trusted = bool(paths) and (yes or _ask("Trust them all? Their own scripts and checks will then run as you.", True))
    keep_all = _should_keep_all(summaries, yes)
    if agent is None:
        agent = _choose_agent(first_config.agents_on_path(), yes)
    elif agent != "cursor-cloud" and agent not in first_config.agents_on_path():
        output.say(f"{agent} is not on PATH. Install it, or set agent.executable in the config.")
    text = first_config.config_text(list(entries), summaries, trusted=trusted, agent=agent, keep_all=keep_all)
    file.parent.mkdir(parents=True, exist_ok=True)
    create_atomically(file, text.encode(), 0o644)
    if trusted:
        setup.trusted.change(add=paths)
    option = f" --config {shlex.quote(str(file))}" if named_config() else ""
    output.say(f"\nWrote {file}")
    # Answers from a pipe come from a script, which may say yes to a question that its author never saw.
    unasked = offer(first_config.agents_on_path(), ask=not yes and os.isatty(0))
    output.say(f"Next: resolverd service install{option}")
    if unasked:
        output.say("\n  ".join(["To have your agents' errors reach resolverd by themselves:", *unasked]))


@click.command()
@repos_argument
@click.option("--smoke", is_flag=True, help="Also take a harmless report through the running service.")
@click.option("--checks", is_flag=True, help="Also run each trusted repo's checks, in a workspace.")
@json_option
@config_option
def doctor(repos: tuple[str, ...], smoke: bool, checks: bool, as_json: bool) -> int:
    """Check that all that is configured can work.

    Exits 1 if something cannot. It spends nothing, and without --checks runs none of your checks.
    """
    from resolverd.operations.doctor.examine import examine

    # So that a smoke report is cleared away, and a check ended, on SIGTERM as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    findings = examine(lambda: load_setup(repos), smoke=smoke, checks=checks)
    failures = sum(finding.level == "fail" for finding in findings)
    if as_json:
        output.say_json({"ok": not failures, "findings": list(map(dataclasses.asdict, findings))})
    else:
        for finding in findings:
            output.say_tagged(finding.level, f"{finding.area}: {finding.message}")
            if finding.remedy:
                output.say_tagged("", f"-> {finding.remedy}")
        output.say(f"\n{plural(failures, 'thing')} cannot work." if failures else "\nAll that is configured can work.")
    return int(bool(failures))


@click.command()
@click.argument("name", type=click.Choice(["config", "playbook", "report"]))
@json_option
def schema(name: str, as_json: bool) -> None:
    """Print a JSON Schema, for your editor."""
    from resolverd.config import schemas

    output.say_json(schemas.schema(name))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for tab completion.

    \b
    bash, zsh:  eval "$(resolverd completion bash)"
    fish:       resolverd completion fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    root = click.get_current_context().find_root().command
    click.echo(completer(root, {}, "resolverd", "_RESOLVERD_COMPLETE").source())


def _describe(summaries: "list[RepoSummary]") -> None:
    output.say(f"Found {plural(len(summaries), 'repo')}{':' if summaries else ' yet.'}")
    for each in summaries:
        checks = f"checks: {', '.join(each.checks.values())}" if each.checks else "no checks"
        output.say(f"  {one_line(output.short_path(each.path))}  ({one_line(each.problem or checks)})")


def _should_keep_all(summaries: "list[RepoSummary]", yes: bool) -> bool:
    """Say what the first pruning would remove, and return whether the user would keep every report."""
    expired = [each for each in summaries if each.expired]
    if not expired:
        output.say("The first pruning would remove nothing.")
        return False
    where = ", ".join(f"{each.expired} in {one_line(each.path.name)}" for each in expired[:_MOST_LISTED])
    total = plural(sum(each.expired for each in expired), "finished report")
    output.say(f"The first pruning would remove {total} past retention: {where}.")
    if yes:
        output.say("To keep them, set retention_days: 0 before you start it.")
    return not yes and not _ask("Remove reports that are past retention?", True)


def _choose_agent(found: list[str], yes: bool) -> str | None:
    if not found or yes:
        on_path = f"On PATH: {', '.join(found)}. An agent spends money, so" if found else "No agent CLI is on PATH, so"
        output.say(f"{on_path} none is turned on.")
        return None
    question = "Let {} fix bugs? It spends money: up to 20 runs or $10 a day."
    return next((name for name in found if _ask(question.format(name), False)), None)


def _ask(question: str, default: bool) -> bool:
    try:
        return click.confirm(question, default=default)
    except click.Abort:
        if os.isatty(0):
            raise
        raise UsageError(
            "there is nobody to ask, and nothing was written; run it in a terminal, or pass --yes"
        ) from None


COMMANDS = (init, connect, doctor, schema, completion)
