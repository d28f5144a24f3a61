"""Parse, call, print. Commands import what they need when they run, so that `--help` stays quick."""

import atexit
import gc
import os
import sys

import click

from resolverd import __version__
from resolverd.cli import (
    analyze,
    configure,
    execute,
    file_report,
    manage_reports,
    manage_repos,
    output,
    playbooks,
    run,
    service,
    status,
    triage,
    ui,
)
from resolverd.cli.options import config_option
from resolverd.errors import ResolverdError, explain

# In objects made and not yet freed.
_FIRST_COLLECTION, _LATER_COLLECTIONS = 200_000, 2000


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="resolverd", message="%(prog)s %(version)s")
@config_option
def group() -> None:
    """Resolve the error reports that coding agents file in your repos."""


for _command in (
    *run.COMMANDS,
    *manage_reports.COMMANDS,
    *manage_repos.COMMANDS,
    *status.COMMANDS,
    *analyze.COMMANDS,
    *configure.COMMANDS,
    *file_report.COMMANDS,
    execute.execute,
    ui.ui,
    triage.triage,
    service.service,
    playbooks.playbooks,
):
    group.add_command(_command)


def _spare_the_collector() -> None:
    """Imports make many objects and no garbage. Walking them, as they load and again at exit, slows a short command."""
    gc.set_threshold(_FIRST_COLLECTION)
    gc.callbacks.append(lambda _phase, _counts: gc.set_threshold(_LATER_COLLECTIONS))
    atexit.register(gc.freeze)


def main() -> None:
    """The one error boundary."""
    output.tolerate_any_encoding()
    _spare_the_collector()
    try:
        with output.ending_at_a_closed_pipe():
            code = group.main(prog_name="resolverd", standalone_mode=False)
        sys.exit(code or 0)
    except click.ClickException as error:
        error.show()
        output.error_as_json(error.format_message())
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("RESOLVERD_DEBUG"):
            raise
        message, details = explain(error, "resolverd"), error.details if isinstance(error, ResolverdError) else ()
        output.complain(message, details)
        output.error_as_json(message, details)
        sys.exit(error.exit_code if isinstance(error, ResolverdError) else 1)
    finally:
        output.drop_unwritten()
