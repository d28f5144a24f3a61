"""`worker`: makes fixes for other machines."""

import click

from resolverd.cli.options import config_option, load_setup
from resolverd.cli.run import quiet_option
from resolverd.daemon.signals import Signals
from resolverd.errors import UsageError
from resolverd.util.text import one_line


@click.command()
@click.option("--name", metavar="NAME", help="What reports call this worker. Default: the machine's name.")
@quiet_option
@config_option
def worker(name: str | None) -> None:
    """Make fixes for other machines, through Temporal.

    Takes jobs for the clones in `repos`, `agent_workers` at a time, with this config's checks, hook and agent. Whoever
    can submit a job can run code here. Restart it after an edit to the config.
    """
    signals = Signals(reload_on_hangup=False)
    import socket

    from resolverd.fixes.workers.records import NO_SDK, has_sdk

    setup = load_setup()
    if setup.config.temporal is None:
        raise UsageError(f"{setup.config.file}: there is no `temporal` key", "set it to the server's address")
    if not has_sdk():
        raise UsageError(NO_SDK)
    from resolverd import log
    from resolverd.state import event_log
    from resolverd.worker.serve import serve_jobs

    log.also_write_to(lambda line: event_log.append(setup.state, line))
    serve_jobs(setup, setup.config.temporal, one_line(name or socket.gethostname(), 60), signals.stop)
