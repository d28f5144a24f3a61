"""trust, prune and resume."""

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, repos_argument
from resolverd.text import one_line


@click.command()
@repos_argument
@click.option("--revoke", is_flag=True, help="Take back what this command granted.")
@config_option
def trust(repos: tuple[str, ...], revoke: bool) -> None:
    """Let playbooks run in repos that a pattern found.

    Trusts the repos named, else the current one. Their own playbooks and scripts will then run as you.
    """
    from resolverd.operations.upkeep import set_trust

    for repo in set_trust(load_setup(repos), trusted=not revoke):
        output.say(f"No longer trusted, unless the config trusts it: {repo}" if revoke else f"Trusted {repo}")


@click.command()
@repos_argument
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and remove nothing.")
@json_option
@config_option
def prune(repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Remove finished reports that are past retention."""
    from resolverd.operations.upkeep import prune_now

    pruning = prune_now(load_setup(repos), dry_run=dry_run)
    if as_json:
        removed = [{"repo": each.repo, "file": each.file, "error_id": each.error_id} for each in pruning.removed]
        output.say_json({"dry_run": dry_run, "reports": removed, "problems": pruning.problems})
    else:
        for each in pruning.removed:
            output.say(f"{'Would remove' if dry_run else 'Removed'} {each.file} ({one_line(each.error_id, 40)})")
        if not pruning.removed and not pruning.problems:
            output.say("Nothing is past retention.")
    return output.exit_code(pruning.problems)


@click.command()
@config_option
def resume() -> None:
    """Let a paused hook or agent run again now.

    They pause after a login, quota or rate-limit failure, and the agent also when the ledger is lost.
    """
    from resolverd.operations.find import open_ledger

    with open_ledger(load_setup()) as ledger:
        ledger.budget.resume()
    output.say("Resumed. The daily caps still hold.")


COMMANDS = (trust, prune, resume)
