"""The set-up to go by while the config or the env file is broken: a running daemon's, else what the files still say."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from resolverd.config.file import Config, config_file, load_config
from resolverd.config.repos import Setup
from resolverd.config.salvage import salvage_config
from resolverd.config.state_dir import StateDir
from resolverd.errors import UsageError
from resolverd.state.daemons import Daemon, daemons_elsewhere, live_daemons


def readable_setup(named: str | None, arguments: Sequence[str] = ()) -> Setup:
    """Its `problems` say what is broken. Nothing may be run under it, since it may lack the keys that forbid that."""
    try:
        return Setup(load_config(named), arguments, lenient=True)
    except UsageError as error:
        config = salvage_config(config_file(named), {})
        if daemon := _daemon_of(config):
            config = salvage_config(config.file, daemon.outline)
        elif not os.path.lexists(config.file):
            raise
        setup = Setup(config, arguments, lenient=True)
        setup.problems.insert(0, str(error))
        return setup


def setup_of(daemon: Daemon) -> Setup:
    """Returns the set-up that the daemon has loaded, as nearly as can be told once its file has changed."""
    with contextlib.suppress(UsageError):
        if (setup := Setup(load_config(daemon.config), daemon.repos, lenient=True)).config_time == daemon.config_time:
            return setup
    return Setup(salvage_config(Path(daemon.config), daemon.outline), daemon.repos, lenient=True)


def _daemon_of(config: Config) -> Daemon | None:
    def first(daemons: Sequence[Daemon]) -> Daemon | None:
        return next((each for each in daemons if each.has_config(config.file)), None)

    # The line that names its state_dir may be the broken one.
    return first(live_daemons(StateDir(config.state_dir))) or first(daemons_elsewhere())
