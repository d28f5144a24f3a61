"""Options that several commands share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from resolverd.repos import Setup


def _remember_config(context: click.Context, _option: click.Parameter, value: str | None) -> None:
    """In `meta`, which a command shares with its group, so that --config may stand before or after the command."""
    if value is not None:
        context.meta["config"] = value


config_option = click.option(
    "--config",
    metavar="FILE",
    expose_value=False,
    callback=_remember_config,
    help="Default: $RESOLVERD_CONFIG, else ~/.config/resolverd/config.yaml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
repos_argument = click.argument("repos", nargs=-1, metavar="[REPO]...")
repo_option = click.option("--repo", "repos", multiple=True, metavar="REPO", help="Look only in this repo.")


def load_setup(repos: Sequence[str] = (), *, require_repos: bool = False) -> "Setup":
    from resolverd.repos import Setup

    setup = Setup(click.get_current_context().meta.get("config"), repos)
    if require_repos:
        setup.require_repos()
    return setup
