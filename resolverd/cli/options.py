"""Options that several commands share, and loading the set-up or the report that they name."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.errors import ResolverdError
from resolverd.reports.report import short_key

if TYPE_CHECKING:
    from resolverd.config.repos import Setup
    from resolverd.operations.find import FoundReport
    from resolverd.state.ledger.ledger import Ledger


def _remember_config(context: click.Context, _option: click.Parameter, value: str | None) -> None:
    # A command shares `meta` with its group, so --config may stand before or after the command.
    if value is not None:
        context.meta["config"] = value


def check_seconds(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or value < 0):
        raise click.BadParameter("give a number of seconds, 0 or more")
    return value


config_option = click.option(
    "--config",
    metavar="FILE",
    expose_value=False,
    callback=_remember_config,
    help="Default: $RESOLVERD_CONFIG, else ~/.config/resolverd/config.yaml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
timeout_option = click.option("--timeout", type=float, callback=check_seconds, metavar="SECONDS", help="Default: 300.")
repos_argument = click.argument("repos", nargs=-1, metavar="[REPO]...")
repo_option = click.option(
    "--repo", "repos", multiple=True, metavar="REPO", help="Look only in this repo: a name or a path."
)


def load_setup(
    repos: Sequence[str] = (), *, for_resolving: bool = False, salvage: bool = False, config: str | None = None
) -> "Setup":
    """Load the config and its env file, and register their secrets for redaction.

    `repos` are names, paths or patterns. `for_resolving` requires valid playbooks and some repos. `salvage` goes on
    past a broken config or env file, which is then among the set-up's `problems`.
    """
    from resolverd.config.file import load_config
    from resolverd.config.repos import Setup
    from resolverd.operations.variables import use_variables

    if salvage:
        from resolverd.state.last_good import readable_setup

        setup = readable_setup(config or named_config())
    else:
        setup = Setup(load_config(config or named_config()))
    if repos:
        from resolverd.operations.repo_names import paths_for

        setup.arguments = paths_for(setup, repos)
    if for_resolving:
        setup.playbook_loader.require_valid()
        setup.require_repos()
    use_variables(setup)
    return setup


def load_to_look(repos: Sequence[str] = ()) -> "Setup":
    """Load the set-up for a command that runs nothing, and so only warns of a broken edit."""
    setup = load_setup(repos, salvage=True)
    for problem in setup.problems:
        output.warn(problem)
    return setup


def named_config() -> str | None:
    context = click.get_current_context(silent=True)
    return context.meta.get("config") if context else None


@contextlib.contextmanager
def open_report(wanted: str, repos: Sequence[str]) -> Iterator[tuple["FoundReport", "Ledger"]]:
    from resolverd.operations.find import find_report, follow_moves, open_ledger

    setup = load_setup(repos)
    with open_ledger(setup) as ledger:
        follow_moves(setup, ledger)
        yield find_report(setup, wanted), ledger


def complete_id(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a report's key or id. Only plain words are offered, since the shell puts them on the command line."""
    from resolverd.operations.find import all_reports

    with contextlib.suppress(ResolverdError, OSError), context.scope():
        names = (
            (short_key(each.key), each.filed.report.error_id) for each in all_reports(load_setup(salvage=True)).found
        )
        return [name for pair in names for name in pair if name.startswith(typed) and re.fullmatch(r"[\w.-]+", name)]
    return []
