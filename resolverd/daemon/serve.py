"""`resolverd run`: the engine, fed by file events and a schedule until it is told to stop."""

import gc
import importlib
import logging
import os
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from resolverd import __version__, log
from resolverd.config.repos import Setup
from resolverd.daemon.engine import SWEEP_SECONDS, Engine
from resolverd.daemon.notifier import Notifier
from resolverd.daemon.prune import prune
from resolverd.daemon.signals import Signals
from resolverd.daemon.systemd import SystemdStatus
from resolverd.daemon.watcher import Watcher
from resolverd.errors import explain
from resolverd.state.daemons import DaemonFile

_PRUNE_SECONDS = 3600
_LEARN_SECONDS = 60
_RETRY_SECONDS = 10
# A worker imports these on first use, and the first report should not wait for that.
_PRELOADED = (
    "charset_normalizer",
    "concurrent.futures.thread",
    "ctypes",
    "filelock",
    "psutil",
    "regex",
    "resolverd.resolver.resolve",
)


def serve(setup: Setup, load: Callable[[], Setup], signals: Signals) -> None:
    systemd = SystemdStatus()
    engine = Engine(setup, signals.stop, retry_after=_RETRY_SECONDS)
    signals.wake = engine.wake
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
        daemon_file.refresh(engine.setup)
        log.info("started", version=__version__, pid=os.getpid(), repos=len(engine.monitors))
        systemd.ready(len(engine.monitors))
        engine.step(0)
        while not signals.stop.is_set():
            if signals.reload_wanted:
                signals.reload_wanted = False
                systemd.reloading()
                _reload(engine, load)
                systemd.ready(len(engine.monitors))
            # The scheduler goes by the wall clock, and falls silent when that is set back.
            engine.sweep_if_older(2 * SWEEP_SECONDS)
            engine.step(min(2 * SWEEP_SECONDS, systemd.ping_every / 2))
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


def _reload(engine: Engine, load: Callable[[], Setup]) -> None:
    try:
        engine.use_setup(load())
    except Exception as error:
        log.error("reload-refused", error=explain(error, engine.setup.config.file), effect="the last good set-up stays")
    else:
        engine.sweep()
        engine.step(0)
        log.info("reloaded", repos=len(engine.monitors))
