"""Gathers the commands, and is the error boundary around them."""

import atexit
import gc
import os
import sys
from typing import TYPE_CHECKING

import click

from resolverd import __version__
from resolverd.cli import (
    agent_hook,
    analyze,
    checkup,
    configure,
    decide,
    execute,
    file_report,
    logs,
    manage_reports,
    manage_repos,
    output,
    playbooks,
    review,
    run,
    service,
    status,
    triage,
    ui,
    worker,
)
from resolverd.cli.options import config_option
from resolverd.cli.under_launchd import UnderLaunchd
from resolverd.errors import ResolverdError, explain

if TYPE_CHECKING:
    from resolverd.daemon.idle_record import IdleRecord

# The garbage collector's thresholds, in objects made and not yet freed.
_FIRST_COLLECTION, _LATER_COLLECTIONS = 200_000, 2000


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="resolverd", message="%(prog)s %(version)s")
@config_option
def group() -> None:
    """Resolve the error reports that coding agents file in your repos."""


for _command in (
    *run.COMMANDS,
    *manage_reports.COMMANDS,
    *decide.COMMANDS,
    review.review,
    *manage_repos.COMMANDS,
    status.status,
    logs.logs,
    *analyze.COMMANDS,
    *configure.COMMANDS,
    *file_report.COMMANDS,
    execute.execute,
    checkup.checkup,
    agent_hook.agent_hook,
    ui.ui,
    triage.triage,
    service.service,
    worker.worker,
    playbooks.playbooks,
):
    group.add_command(_command)


def _postpone_garbage_collection() -> None:
    # Imports make many objects and no garbage. Walking them, as they load and again at exit, slows a short command.
    gc.set_threshold(_FIRST_COLLECTION)
    gc.callbacks.append(lambda _phase, _counts: gc.set_threshold(_LATER_COLLECTIONS))
    atexit.register(gc.freeze)


def run_command(idle_record: "IdleRecord | None" = None) -> None:
    """Run the command line, and turn any error into a message and an exit code."""
    output.tolerate_any_encoding()
    _postpone_garbage_collection()
    launchd = UnderLaunchd()
    launchd.empty_long_log()
    try:
        with output.exit_on_closed_pipe():
            code = group.main(prog_name="resolverd", standalone_mode=False, obj=idle_record)
        sys.exit(code or 0)
    except click.ClickException as error:
        error.show()
        output.say_json_error(error.format_message())
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("RESOLVERD_DEBUG"):
            raise
        message, details = explain(error, "resolverd"), error.details if isinstance(error, ResolverdError) else ()
        output.say_on_stderr(message, details)
        output.say_json_error(message, details)
        sys.exit(launchd.exit_code(error.exit_code if isinstance(error, ResolverdError) else 1))
    finally:
        output.drop_unwritten()
