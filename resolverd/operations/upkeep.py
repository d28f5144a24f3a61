"""Trusting repos, and pruning on request."""

import threading
from pathlib import Path

from resolverd.daemon.housekeeping import Pruning, prune
from resolverd.errors import UsageError
from resolverd.operations.find import open_ledger
from resolverd.patterns import current_repo
from resolverd.repos import Setup


def set_trust(setup: Setup, trusted: bool) -> list[Path]:
    """For the repos named, else the current one. A running daemon notices at its next sweep."""
    if setup.arguments:
        if trusted:
            setup.require_repos()
        repos = list(setup.listings())
    else:
        repos = list(filter(None, [current_repo()]))
    if not repos:
        raise UsageError("no repo there; name one, or run this inside it")
    setup.state.set_trust(repos, trusted)
    return repos


def prune_now(setup: Setup, *, dry_run: bool) -> Pruning:
    setup.require_repos()
    with open_ledger(setup) as ledger:
        return prune(setup, setup.listings().values(), ledger, threading.Event(), dry_run=dry_run)
