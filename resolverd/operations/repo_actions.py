"""What an operator can do to whole repos: trust, pause, resume and prune them."""

import threading
from pathlib import Path

from resolverd.config.discovery import current_repo
from resolverd.config.repo_lists import EVERYWHERE
from resolverd.config.repos import Setup
from resolverd.daemon.prune import PruneResult, prune
from resolverd.errors import UsageError
from resolverd.operations.find import open_ledger
from resolverd.util.worktrees import main_checkout


def set_trust(setup: Setup, trusted: bool) -> list[Path]:
    """Trusts or distrusts the repos named, else the current one. A running daemon notices at its next sweep.

    A worktree stands for its repo, whose trust it shares.
    """
    if not setup.arguments and (here := current_repo()):
        setup = Setup(setup.config, [str(here)])
    if setup.arguments and trusted:
        setup.require_repos()
    listings = setup.all_listings() if setup.arguments else {}
    repos = list(dict.fromkeys(listing.trusted_as for listing in listings.values()))
    if not repos:
        raise UsageError("no repo there; name one, or run this inside it")
    if trusted:
        setup.trusted.change(add=repos)
    else:
        # `init`, or an earlier release, may have trusted a worktree by its own path.
        setup.trusted.change(remove=[*listings, *repos, *setup.expand(list(map(str, repos)))])
    return repos


def pause(setup: Setup) -> list[Path]:
    """Pauses the repos named, else all, and returns those named. Running reports go on to their end."""
    if setup.arguments:
        setup.require_repos()
    listings = setup.all_listings() if setup.arguments else {}
    # A repo's pause covers its worktrees, those to come included.
    repos = [path for path, listing in listings.items() if listing.main not in listings]
    setup.paused.change(add=repos if setup.arguments else [EVERYWHERE])
    return repos


def resume(setup: Setup) -> None:
    """Resumes the repos named. With none named, resumes all, and also the hook and the agent."""
    if setup.arguments and EVERYWHERE in setup.paused.repos:
        raise UsageError("all repos are paused together; run `resolverd resume`, and then pause those that you want")
    if setup.paused.repos:
        repos = setup.all_listings() if setup.arguments else setup.paused.repos
        for path in repos:
            if (main := main_checkout(path)) in setup.paused.repos and main not in repos:
                raise UsageError(f"{path} is paused with its repo; run `resolverd resume {main}`")
        setup.paused.change(remove=repos)
    if not setup.arguments:
        with open_ledger(setup) as ledger:
            ledger.budget.resume()


def prune_now(setup: Setup, *, dry_run: bool) -> PruneResult:
    setup.require_repos()
    with open_ledger(setup) as ledger:
        return prune(setup, setup.listings().values(), ledger, threading.Event(), dry_run=dry_run)
