"""Runs the engine without file events: until nothing is left to do now (`once`), or until one report has ended."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from resolverd import log
from resolverd.config.repos import Setup
from resolverd.daemon.engine import SWEEP_SECONDS, TICK_SECONDS, Engine
from resolverd.daemon.idle import inputs_of, is_at_rest
from resolverd.daemon.idle_record import Inputs
from resolverd.daemon.notifier import Notifier
from resolverd.daemon.prune import prune
from resolverd.daemon.signals import Signals
from resolverd.reporter.waiting import ReportLocation, reread
from resolverd.reports.report import Status

_CHECKOUT_TIMEOUT = 3
# How long to wait for half-written files and the lock on pending.json, once the work is done.
_FLUSH_TIMEOUT = 15
_ONE_REPORT_SWEEP_SECONDS = 0.5


@dataclass
class Summary:
    ended: Counter[Status] = field(default_factory=Counter)
    waiting: int = 0
    pruned: int = 0
    held: list[str] = field(default_factory=list)
    # Repos whose checkout another resolverd had, and which are left to it.
    skipped: set[Path] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    # If the run did nothing, said nothing and waits for nothing: what must change before another can do more.
    idle_while: Inputs | None = None


def drain(setup: Setup, signals: Signals, show: Callable[[Summary], None]) -> Summary:
    """Resolves every report that is ready, then prunes. `show` is called with the progress so far."""
    summary = Summary()
    with _running_engine(setup, signals) as engine:
        engine.on_outcome = lambda outcome: summary.ended.update([outcome.status])
        # Reports may arrive while we work, so we are done only when a scan of every repo finds none.
        found_work, was_idle = True, True
        while found_work and not signals.stop.is_set():
            engine.sweep(force=True)
            found_work = bool(engine.ready_queue)
            if found_work:
                was_idle = False
                engine.learn_answers()
            _step_until_idle(engine, summary, show)
        pruned = prune(setup, engine.unpaused_listings(), engine.ledger, engine.stop, just_loaded=engine.active_repos())
        engine.record_pruning(pruned)
        summary.pruned, summary.held = len(pruned.removed), pruned.held
        _step_until_idle(engine, summary, show)
        inputs = inputs_of(engine) if was_idle and is_at_rest(engine) else None
    summary.problems = engine.problems.messages()
    if not (summary.problems or summary.held or summary.skipped or signals.stopped_by or log.has_logged()):
        summary.idle_while = inputs
    return summary


def resolve_one(
    setup: Setup, signals: Signals, at: ReportLocation, timeout: float, meanwhile: Callable[[], None] = lambda: None
) -> list[str]:
    """Resolves one report, and returns any problems. Running work outlasts the timeout, or nobody would finish it."""
    deadline = time.monotonic() + timeout
    with _running_engine(setup, signals) as engine:
        engine.ready_queue.only = at.report.digest
        engine.sweep(force=True)
        engine.step(0)
        while not signals.stop.is_set() and engine.active_repos():
            if not engine.ready_queue.running and not engine.poller.is_busy:
                seen = reread(at)
                is_stuck = engine.problems.is_about(at.report.digest)
                if not seen or seen.report.status.finished or is_stuck or time.monotonic() > deadline:
                    break
            engine.sweep_if_older(_ONE_REPORT_SWEEP_SECONDS)
            engine.step(0.05)
            meanwhile()
    return engine.problems.messages()


@contextlib.contextmanager
def _running_engine(setup: Setup, signals: Signals) -> Iterator[Engine]:
    engine = Engine(setup, signals.stop, retry_after=math.inf)
    signals.wake, notifier = engine.wake, Notifier(engine)
    try:
        yield engine
    finally:
        notifier.finish()
        engine.close()


def _step_until_idle(engine: Engine, summary: Summary, show: Callable[[Summary], None]) -> None:
    busy_at, timeout = time.monotonic(), 0.0
    while not engine.stop.is_set():
        # Asked before the step too, since that step may be the one that reads the poller's last result.
        was_polling = engine.poller.is_busy
        engine.step(timeout)
        now = time.monotonic()
        for repo, since in engine.dispatcher.locked_out.items():
            if now - since > _CHECKOUT_TIMEOUT:
                engine.waiting.leave_to_other_process(repo)
                summary.skipped.add(repo)
        if not engine.ready_queue:
            engine.flush(at_once=True)
        if engine.ready_queue or was_polling or engine.poller.is_busy:
            busy_at = now
        elif not engine.has_pending_work or now - busy_at > _FLUSH_TIMEOUT:
            return
        summary.waiting = len(engine.ready_queue)
        show(summary)
        engine.sweep_if_older(SWEEP_SECONDS)
        timeout = 0.25 if engine.ready_queue.running else TICK_SECONDS
