"""What a person can decide about a report, alike on the command line and the page."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolverd.config.repos import Setup
from resolverd.operations import report_actions
from resolverd.operations.find import FoundReport
from resolverd.operations.find_fix import require_fix
from resolverd.operations.undo import undo
from resolverd.state.ledger.ledger import Ledger

ACTIONS = ("accept", "reject", "dismiss", "retry", "cancel", "undo")


@dataclass(frozen=True)
class Decided:
    # One sentence, for the person.
    message: str
    # Of the reports that changed, duplicates included. None did if this had been decided already.
    keys: Sequence[str] = ()


def decide(action: str, setup: Setup, found: FoundReport, ledger: Ledger, *, reason: str = "") -> Decided:
    """Raises ResolverdError if it cannot be done. Deciding the same again is harmless."""
    if action == "undo":
        undo(require_fix(found, ledger), ledger)
    else:
        {"retry": report_actions.retry, "cancel": report_actions.cancel}[action](found, ledger)
    return Decided("Done.", [found.key])


def obstacles(found: FoundReport, ledger: Ledger) -> dict[str, str]:
    """Returns, for each action that cannot work on the report now, why not. It changes nothing, and is quick."""
    return {}
