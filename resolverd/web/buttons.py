"""The page's buttons, and why one is off."""

from collections.abc import Mapping
from dataclasses import dataclass

from resolverd.errors import ResolverdError, explain
from resolverd.operations.decisions import ACTIONS, obstacles
from resolverd.operations.find import FoundReport
from resolverd.state.ledger.ledger import Ledger

# Each action while it is being done, and once it is.
WORDS = {
    "accept": ("Accepting", "Accepted"),
    "reject": ("Rejecting", "Rejected"),
    "dismiss": ("Dismissing", "Dismissed"),
    "retry": ("Retrying", "Retried"),
    "cancel": ("Cancelling", "Cancelled"),
    "undo": ("Undoing", "Undid"),
}


@dataclass(frozen=True, slots=True)
class Button:
    action: str
    # Why it is off, if it is.
    obstacle: str


def buttons(found: FoundReport | None, ledger: Ledger, under_way: Mapping[str, str]) -> dict[str, Button]:
    why_not = _obstacles(found, ledger, under_way)
    return {action: Button(action, why_not.get(action, "")) for action in ACTIONS}


def _obstacles(found: FoundReport | None, ledger: Ledger, under_way: Mapping[str, str]) -> Mapping[str, str]:
    if found is None:
        return dict.fromkeys(ACTIONS, "it changed just now")
    if action := under_way.get(found.key):
        return dict.fromkeys(ACTIONS, f"resolverd is {WORDS[action][0].lower()} it now")
    try:
        return obstacles(found, ledger)
    except (ResolverdError, OSError) as error:  # The rest of the page is still worth showing.
        return dict.fromkeys(ACTIONS, explain(error, found.file))
