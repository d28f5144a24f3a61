"""`resolverd exec` with no daemon about: the engine, for one report and no other."""

import math
import time

from resolverd.config.repos import Setup
from resolverd.daemon.engine import Engine
from resolverd.daemon.postman import Postman
from resolverd.daemon.signals import Signals
from resolverd.reporter.waiting import Whereabouts, look

_EAGER_SWEEP_SECONDS = 0.5


def resolve_one(setup: Setup, signals: Signals, at: Whereabouts, timeout: float) -> list[str]:
    """Returns any problems. Work under way is seen through whatever the timeout, since nobody else would finish it."""
    engine = Engine(setup, signals.stop, retry_after=math.inf)
    engine.agenda.only, signals.wake = at.report.digest, engine.wake
    postman, give_up = Postman(engine), time.monotonic() + timeout
    try:
        engine.sweep(thorough=True)
        engine.step(0)
        while not signals.stop.is_set() and any(site.backlog for site in engine.sites.values()):
            if not engine.agenda.running and not engine.lookout.is_busy:
                seen = look(at)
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
