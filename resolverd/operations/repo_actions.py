"""What an operator can do to whole repos: trust, pause, resume and prune them."""

import threading
from pathlib import Path

from resolverd.config.discovery import current_repo
from resolverd.config.repo_lists import EVERYWHERE
from resolverd.config.repos import Setup
from resolverd.daemon.prune import PruneResult, prune
from resolverd.errors import UsageError
from resolverd.operations.find import open_ledger


def set_trust(setup: Setup, trusted: bool) -> list[Path]:
    """Trusts or distrusts the repos named, else the current one. A running daemon notices at its next sweep."""
    if setup.arguments:
        if trusted:
            setup.require_repos()
        repos = list(setup.listings())
    else:
        repos = list(filter(None, [current_repo()]))
    if not repos:
        raise UsageError("no repo there; name one, or run this inside it")
    setup.trusted.change(**{"add" if trusted else "remove": repos})
    return repos


def pause(setup: Setup) -> list[Path]:
    """Pauses the repos named, else all, and returns those named. Running reports go on to their end."""
    if setup.arguments:
        setup.require_repos()
    repos = list(setup.listings()) if setup.arguments else []
    setup.paused.change(add=repos if setup.arguments else [EVERYWHERE])
    return repos


def resume(setup: Setup) -> None:
    """Resumes the repos named. With none named, resumes all, and also the hook and the agent."""
    if setup.arguments and EVERYWHERE in setup.paused.repos:
        raise UsageError("all repos are paused together; run `resolverd resume`, and then pause those that you want")
    if setup.paused.repos:
        setup.paused.change(remove=setup.listings() if setup.arguments else setup.paused.repos)
    if not setup.arguments:
        with open_ledger(setup) as ledger:
            ledger.budget.resume()


def prune_now(setup: Setup, *, dry_run: bool) -> PruneResult:
    setup.require_repos()
    with open_ledger(setup) as ledger:
        return prune(setup, setup.listings().values(), ledger, threading.Event(), dry_run=dry_run)
