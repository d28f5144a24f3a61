"""The ledger's tables, as one object to pass around."""

from resolverd.config.state_dir import StateDir
from resolverd.state.ledger.answers import Answers
from resolverd.state.ledger.attempts import Attempts
from resolverd.state.ledger.budget import Budget
from resolverd.state.ledger.database import Database
from resolverd.state.ledger.events import Events
from resolverd.state.ledger.history import History
from resolverd.state.ledger.outbox import Outbox


class Ledger:
    def __init__(self, state: StateDir) -> None:
        self.state, self._database = state, Database(state)
        self._database.check_version()
        self.attempts, self.budget = Attempts(self._database), Budget(self._database)
        self.outbox, self.events = Outbox(self._database), Events(self._database)
        self.history, self.answers = History(self._database), Answers(self._database)
        self.was_lost = self._database.was_lost

    def close(self) -> None:
        self._database.close()
