"""`playbooks list`, `show`, `new` and `test`."""

import dataclasses
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup
from resolverd.util.text import decode, one_line

if TYPE_CHECKING:
    from resolverd.config.playbook import Playbook
    from resolverd.operations.playbooks import Selection

repo_option = click.option("--repo", metavar="REPO", help="Default: the current one, if any.")


@click.group()
def playbooks() -> None:
    """List, show, start and try out playbooks."""


@playbooks.command("list")
@repo_option
@json_option
@config_option
def list_playbooks(repo: str | None, as_json: bool) -> int:
    """List playbooks in the order they are tried."""
    selection = _selection(repo)
    summaries = [_summary(playbook, selection) for playbook in selection.playbooks]
    if as_json:
        output.say_json({"playbooks": summaries, "problems": selection.refused})
    else:
        rows = [
            (str(each.order), each.name, f"Off: {off}" if (off := selection.why_off(each)) else each.description)
            for each in selection.playbooks
        ]
        output.say_table(("ORDER", "NAME", "DOES"), rows)
    return output.say_problems(selection.refused)


@playbooks.command()
@click.argument("name")
@repo_option
@json_option
@config_option
def show(name: str, repo: str | None, as_json: bool) -> None:
    """Print a playbook's file."""
    selection = _selection(repo)
    playbook = selection.named(name)
    text = decode(playbook.file.read_bytes())
    if as_json:
        output.say_json(playbook.model_dump(mode="json") | _summary(playbook, selection) | {"text": text})
    else:
        output.say(f"# {one_line(str(playbook.file), 500)}\n{text.rstrip()}")


@playbooks.command()
@click.argument("name")
@click.option("--repo", metavar="REPO", help="Put it in this repo, rather than in your playbook folder.")
@config_option
def new(name: str, repo: str | None) -> None:
    """Start a playbook from a commented outline."""
    from resolverd.operations.playbooks import new_playbook

    file = new_playbook(load_setup([repo] if repo else []), name)
    output.say(f"Wrote {file}\nEdit it, then try it on a report: resolverd playbooks test {file.stem} REPORT")


@playbooks.command()
@click.argument("name")
@click.argument("wanted", metavar="REPORT")
@repo_option
@json_option
@config_option
def test(name: str, wanted: str, repo: str | None, as_json: bool) -> None:
    """Explain why a playbook does or does not match a report.

    REPORT is a file or an ID. Nothing is run.
    """
    from resolverd.operations.playbooks import explain_match, report_to_test

    report, selection = report_to_test(load_setup([repo] if repo else []), wanted)
    playbook = selection.named(name)
    conditions = explain_match(playbook, report, selection)
    matches = all(each.holds for each in conditions)
    if as_json:
        rows = list(map(dataclasses.asdict, conditions))
        output.say_json({"name": playbook.name, "matches": matches, "conditions": rows})
        return
    output.say(f"{playbook.name} {'matches' if matches else 'does not match'} {one_line(report.error_id)}.")
    for each in conditions:
        output.say_tagged("yes" if each.holds else "no", f"{each.name}: {each.why}")
    if not conditions:
        output.say("It has no conditions, so it takes every report.")
    if matches and (playbook.when or playbook.verify):
        output.say("Its `when` or `verify`, which were not run, may yet decline.")


def _selection(repo: str | None) -> "Selection":
    from resolverd.operations.playbooks import selection_for

    return selection_for(load_setup([repo] if repo else []))


def _summary(playbook: "Playbook", selection: "Selection") -> dict[str, object]:
    off = selection.why_off(playbook)
    return {
        "name": playbook.name,
        "order": playbook.order,
        "kind": playbook.fixer or "recipe",
        "description": playbook.description,
        "file": str(playbook.file),
        "enabled": off is None,
        "why_off": off,
    }
