"""`resolverd run`: the engine, fed by file events and a schedule until it is told to stop."""

import gc
import importlib
import logging
import os
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from resolverd import __version__, log
from resolverd.config.reloading import LOOK_SECONDS, LiveSetup
from resolverd.config.repos import Setup
from resolverd.daemon.engine import SWEEP_SECONDS, Engine
from resolverd.daemon.notifier import Notifier
from resolverd.daemon.prune import prune
from resolverd.daemon.signals import Signals
from resolverd.daemon.systemd import SystemdStatus
from resolverd.daemon.watcher import Watcher
from resolverd.errors import explain
from resolverd.state.daemons import DaemonFile, live_daemons

_PRUNE_SECONDS = 3600
_LEARN_SECONDS = 60
_RETRY_SECONDS = 10
# A worker imports these on first use, and the first report should not wait for that.
_PRELOADED = (
    "concurrent.futures.thread",
    "ctypes",
    "filelock",
    "psutil",
    "resolverd.resolver.resolve",
)


def serve(live: LiveSetup, signals: Signals, on_reload: Callable[[Setup], None]) -> None:
    systemd = SystemdStatus()
    engine = Engine(live.current, signals.stop, retry_after=_RETRY_SECONDS)
    signals.wake, engine.is_setup_changing = engine.wake, live.is_changing
    for module in _PRELOADED:
        importlib.import_module(module)
    engine.keep_watch = Watcher(engine.path_changed).keep
    engine.sweep()
    engine.learn_answers()
    # Nearly all that is alive by now stays so, and no report should wait while the collector walks it again.
    gc.collect()
    gc.freeze()
    scheduler, notifier, daemon_file = _schedule(engine), Notifier(engine), DaemonFile()
    try:
        _warn_of_other_daemons(engine.setup)
        daemon_file.refresh(engine.setup)
        log.info("started", version=__version__, pid=os.getpid(), repos=len(engine.monitors))
        systemd.ready(len(engine.monitors))
        engine.step(0)
        while not signals.stop.is_set():
            if (is_asked_for := signals.reload_wanted) or live.is_due():
                signals.reload_wanted &= not is_asked_for
                systemd.reloading()
                if live.reload(is_asked_for=is_asked_for):
                    on_reload(live.current)
                    _use(engine, live.current, daemon_file)
                else:
                    daemon_file.refresh(engine.setup)
                    log.error("reload-refused", error=live.current.problems[0], effect="the last good set-up stays")
                systemd.ready(len(engine.monitors))
            # The scheduler goes by the wall clock, and falls silent when that is set back.
            engine.sweep_if_older(2 * SWEEP_SECONDS)
            engine.step(min(LOOK_SECONDS if live.is_changing() else 2 * SWEEP_SECONDS, systemd.ping_every / 2))
            systemd.ping()
            daemon_file.refresh(engine.setup)
    finally:
        systemd.stopping()
        signals.stop.set()
        scheduler.shutdown(wait=False)
        notifier.finish()
        engine.close()
        daemon_file.close()
    log.info("stopped")


def _schedule(engine: Engine) -> BackgroundScheduler:
    # These would write their own lines among our JSON, about things that the next sweep repairs.
    for library in ("apscheduler", "watchdog"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    # By default a job that is a second late, as after a suspend, is skipped.
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
    scheduler.add_job(engine.post, "interval", [engine.sweep_if_older, SWEEP_SECONDS / 4], seconds=SWEEP_SECONDS)
    scheduler.add_job(_prune, "interval", [engine], seconds=_PRUNE_SECONDS, next_run_time=datetime.now(UTC))
    scheduler.add_job(engine.learn_answers, "interval", seconds=_LEARN_SECONDS)
    scheduler.start()
    return scheduler


def _prune(engine: Engine) -> None:
    """Prunes on the scheduler's thread, since reading every archive would hold up new reports."""
    try:
        result = prune(engine.setup, engine.unpaused_listings(), engine.ledger, engine.stop)
        engine.post(engine.record_pruning, result)
        for why in result.held:
            log.warning("not-pruned", why=why)
    except Exception as error:
        log.error("problem", error=explain(error, "pruning"))


def _use(engine: Engine, setup: Setup, daemon_file: DaemonFile) -> None:
    engine.use_setup(setup)
    daemon_file.refresh(setup)
    engine.sweep()
    engine.step(0)
    log.info("reloaded", repos=len(engine.monitors))


def _warn_of_other_daemons(setup: Setup) -> None:
    for other in live_daemons(setup.state):
        if other.has_config(setup.config.file):
            cause = f"resolverd is already running with this config (pid {other.pid})"
            log.warning("already-running", cause=cause, effect="this one runs beside it, and no report is run twice")
