"""Tells whether an engine has nothing to wait for, and lists the files whose change could then give it work."""

import os

from resolverd.config.playbook_loader import REPO_PLAYBOOKS, packaged, playbook_folders
from resolverd.config.repos import OWN_HOOK
from resolverd.config.settings import FixerSettings
from resolverd.config.state_dir import StateDir
from resolverd.daemon.engine import Engine
from resolverd.daemon.idle_record import Inputs
from resolverd.reports.folder.directories import PENDING, WORK, locks_path
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.state import records


def is_at_rest(engine: Engine) -> bool:
    """Whether no time, other process or remote service can bring work without changing one of the inputs."""
    targets = [target.identity for target in engine.setup.config.notify]
    return (
        all(monitor.is_at_rest for monitor in engine.monitors.values())
        and not (targets and engine.ledger.outbox.unsent(targets)[0])
        and not _has_something_to_poll(engine.setup.state)
    )


def inputs_of(engine: Engine) -> Inputs:
    setup, config, state = engine.setup, engine.setup.config, engine.setup.state
    files: list[object] = [config.file, config.env_path, setup.trusted.file, setup.paused.file]
    files += [state.ledger_file, f"{state.ledger_file}-wal"]
    for settings in (config, *config.repos):
        files += [each.brief for each in vars(settings).values() if isinstance(each, FixerSettings) and each.brief]
    folders: list[object] = [packaged("playbooks"), *playbook_folders(config), state.path / records.FOLDER]
    for path, monitor in engine.monitors.items():
        files += [path, f"{path}/{FOUNDATION_FILE}", f"{path}/{OWN_HOOK}"]
        folders.append(f"{path}/{REPO_PLAYBOOKS}")
        if monitor.reports:
            files += sorted({path / file for wanted in monitor.reports.wanted_files.values() for file in wanted})
        if notes := monitor.waiting_notes:
            reports = notes.repo.report_folder
            folders += [reports, f"{reports}/{PENDING}", locks_path(path) or f"{reports}/{WORK}"]
    named = [*(entry.path for entry in config.repos), *setup.arguments]
    return Inputs(repos=list(map(str, named)), files=list(map(str, files)), folders=list(map(str, folders)))


def _has_something_to_poll(state: StateDir) -> bool:
    if not os.path.isdir(state.path / records.FOLDER):
        return False
    # Imported here, since most users have no remote records.
    from resolverd.fixes.remote.cloud_runs import CloudRuns
    from resolverd.fixes.remote.pulls import Pulls
    from resolverd.fixes.workers.records import Jobs

    has_runs = bool(CloudRuns(state).requests.names() or Jobs(state).requests.names())
    return has_runs or not all(pull.is_over for _, pull in Pulls(state).store.read_all())
