"""Sends notifications on a thread of their own, so that a slow one never delays a report."""

import threading

from resolverd import log
from resolverd.daemon.engine import Engine
from resolverd.errors import explain

_POLL_SECONDS = 0.5


class Notifier:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._finishing = engine, threading.Event()
        self._last_error = ""
        self._thread = threading.Thread(target=self._work, name="notifier", daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Sends what is due, unless the engine has been stopped. The rest waits in the outbox for the next run."""
        self._finishing.set()
        self._thread.join()

    def _work(self) -> None:
        last = False
        while not last:
            last = self._finishing.wait(_POLL_SECONDS)
            if self._engine.setup.config.notify:
                self._deliver()

    def _deliver(self) -> None:
        # Imported here, since most configs have no `notify`.
        from resolverd.state.notifications.deliver import deliver_due

        try:
            deliver_due(self._engine.setup.config, self._engine.ledger, self._engine.stop)
        except Exception as error:
            if (message := explain(error, "notifications")) != self._last_error:
                self._last_error = message
                log.error("problem", error=message)
