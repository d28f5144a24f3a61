"""`resolverd once`: the engine, until nothing is left that can be done now."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.repos import Setup
from resolverd.daemon.engine import SWEEP_SECONDS, Engine
from resolverd.daemon.notifier import Notifier
from resolverd.daemon.prune import prune
from resolverd.daemon.signals import Signals
from resolverd.reporter.waiting import ReportLocation, reread
from resolverd.reports.report import Status

_CHECKOUT_PATIENCE = 3
# For half-written files and the queue's lock, once the work is done.
_RESTLESS_PATIENCE = 15


@dataclass
class Summary:
    ended: Counter[Status] = field(default_factory=Counter)
    waiting: int = 0
    pruned: int = 0
    # Repos whose checkout another resolverd had, and which are left to it.
    skipped: set[Path] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def drain(setup: Setup, signals: Signals, show: Callable[[Summary], None]) -> Summary:
    engine, summary = Engine(setup, signals.stop, retry_after=math.inf), Summary()
    engine.on_outcome = lambda outcome: summary.ended.update([outcome.status])
    postman = Notifier(engine)
    signals.wake = engine.wake
    try:
        # Reports may arrive while we work, so we are done only when a look at everything finds none.
        found_work = True
        while found_work and not signals.stop.is_set():
            engine.sweep(thorough=True)
            found_work = bool(engine.ready_queue)
            if found_work:
                engine.learn_answers()
            _work(engine, summary, show)
        just_read = engine.repos()
        pruning = prune(
            setup, [just_read.get(each.path, each) for each in engine.unpaused()], engine.ledger, signals.stop
        )
        engine.pruned(pruning)
        summary.pruned = len(pruning.removed)
        _work(engine, summary, show)
    finally:
        postman.finish()
        engine.close()
    summary.problems = engine.problems.messages()
    return summary


def _work(engine: Engine, summary: Summary, show: Callable[[Summary], None]) -> None:
    busy_at, timeout = time.monotonic(), 0.0
    while not engine.stop.is_set():
        # Asked before the step too, since the lookout's last news may be what that step takes in.
        was_away = engine.lookout.is_busy
        engine.step(timeout)
        now = time.monotonic()
        for repo, since in engine.dispatcher.locked_out.items():
            if now - since > _CHECKOUT_PATIENCE:
                engine.ready_queue.skip_checkout(repo)
                summary.skipped.add(repo)
        if not engine.ready_queue:
            engine.flush(at_once=True)
        if engine.ready_queue or was_away or engine.lookout.is_busy:
            busy_at = now
        elif not engine.has_pending_work or now - busy_at > _RESTLESS_PATIENCE:
            return
        summary.waiting = len(engine.ready_queue)
        show(summary)
        if now - engine.swept_at > SWEEP_SECONDS:
            engine.sweep()
        timeout = 0.25 if engine.ready_queue.running else 0.025


_EAGER_SWEEP_SECONDS = 0.5


def resolve_one(setup: Setup, signals: Signals, at: ReportLocation, timeout: float) -> list[str]:
    """Returns any problems. Work under way is seen through whatever the timeout, since nobody else would finish it."""
    engine = Engine(setup, signals.stop, retry_after=math.inf)
    engine.ready_queue.only, signals.wake = at.report.digest, engine.wake
    postman, give_up = Notifier(engine), time.monotonic() + timeout
    try:
        engine.sweep(thorough=True)
        engine.step(0)
        while not signals.stop.is_set() and any(site.backlog for site in engine.sites.values()):
            if not engine.ready_queue.running and not engine.lookout.is_busy:
                seen = reread(at)
                is_stuck = engine.problems.is_about(at.report.digest)
                if not seen or seen.report.status.finished or is_stuck or time.monotonic() > give_up:
                    break
            if time.monotonic() - engine.swept_at > _EAGER_SWEEP_SECONDS:
                engine.sweep()
            engine.step(0.1)
    finally:
        postman.finish()
        engine.close()
    return engine.problems.messages()
