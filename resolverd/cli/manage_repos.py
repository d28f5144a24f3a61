"""`trust`, `prune`, `pause` and `resume`: act on whole repos."""

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, json_option, load_setup, load_to_look, repos_argument
from resolverd.util.text import one_line


@click.command()
@repos_argument
@click.option("--revoke", is_flag=True, help="Take back what this command granted.")
@config_option
def trust(repos: tuple[str, ...], revoke: bool) -> None:
    """Let playbooks run in repos that a pattern found.

    Trusts the repos named, else the current one. Their own playbooks and scripts will then run as you.
    A worktree stands for its repo.
    """
    from resolverd.operations.repo_actions import set_trust

    for repo in set_trust(load_setup(repos), trusted=not revoke):
        output.say(f"No longer trusted, unless the config trusts it: {repo}" if revoke else f"Trusted {repo}")


@click.command()
@repos_argument
@click.option("--dry-run", is_flag=True, help="Say what would be removed, and remove nothing.")
@json_option
@config_option
def prune(repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Remove finished reports that are past retention."""
    from resolverd.operations.repo_actions import prune_now

    pruning = prune_now(load_setup(repos), dry_run=dry_run)
    if as_json:
        removed = [{"repo": each.repo, "file": each.file, "error_id": each.error_id} for each in pruning.removed]
        output.say_json({"dry_run": dry_run, "reports": removed, "held": pruning.held, "problems": pruning.problems})
    else:
        for each in pruning.removed:
            output.say(f"{'Would remove' if dry_run else 'Removed'} {each.file} ({one_line(each.error_id, 40)})")
        for why in pruning.held:
            output.say(one_line(why, 2000))
        if not (pruning.removed or pruning.held or pruning.problems):
            output.say("Nothing is past retention.")
    return output.say_problems(pruning.problems)


@click.command()
@repos_argument
@config_option
def pause(repos: tuple[str, ...]) -> None:
    """Start no more work, in some repos or in all.

    What is running goes on to its end, and reports wait as pending. It holds across restarts, and for cron.
    """
    from resolverd.operations import repo_actions

    named = ", ".join(map(str, repo_actions.pause(load_to_look(repos))))
    paused = (named or "nothing") if repos else "all repos"
    output.say(f"Paused {paused}. To go on: resolverd resume")


@click.command()
@repos_argument
@config_option
def resume(repos: tuple[str, ...]) -> None:
    """End a pause.

    With no REPO, also lets a hook or agent run again that paused itself, after a failed login or a lost ledger.
    """
    from resolverd.operations import repo_actions

    repo_actions.resume(load_setup(repos))
    output.say("Resumed.")


COMMANDS = (trust, prune, pause, resume)
