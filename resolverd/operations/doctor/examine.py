"""Runs all of the doctor's examinations, each after those that it depends on."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator

from resolverd.config.repos import Listing, Repo, Setup
from resolverd.errors import ResolverdError, explain
from resolverd.operations.doctor import machine
from resolverd.operations.doctor.agent_hooks import examine_agent_hooks
from resolverd.operations.doctor.checks import try_checks
from resolverd.operations.doctor.finding import Finding, fail, from_error, ok, warn
from resolverd.operations.doctor.origins import examine_origins
from resolverd.operations.doctor.repos import (
    examine_files,
    examine_fixers,
    examine_repo,
    keys_that_a_service_lacks,
    programs_needed,
)
from resolverd.operations.doctor.sandbox import examine_sandbox
from resolverd.operations.doctor.service import examine_service
from resolverd.operations.doctor.smoke import smoke_test
from resolverd.operations.find import count_checkouts, daemon_listings, distinct_names, listings_in_use
from resolverd.operations.service.managers import has_timer, how_to_start, is_installed, manager_for
from resolverd.operations.status import is_unwatched, retention_warnings, unloaded_edits
from resolverd.state.daemons import live_daemons
from resolverd.state.ledger.ledger import Ledger

# Long enough for a repo's recipe ahead of ours, and for a timer to come round.
_DAEMON_TIMEOUT, _TIMER_TIMEOUT = 20, 80


def examine(load: Callable[[], Setup], *, smoke: bool, checks: bool = False) -> list[Finding]:
    try:
        setup = load()
        ledger = Ledger(setup.state)
    except (ResolverdError, OSError) as error:
        return [from_error("config", explain(error, "config")), *machine.examine_git()]
    with contextlib.closing(ledger):
        # The same agent serves many repos, and is worth one line.
        return list(dict.fromkeys(_examine(setup, ledger, smoke, checks)))


def _examine(setup: Setup, ledger: Ledger, smoke: bool, checks: bool) -> Iterator[Finding]:
    config, repos, programs = setup.config, list[Repo](), {"git"}
    yield ok("config", str(config.file) if config.file.exists() else "there is none, so the defaults apply")
    yield ok("playbooks", f"{len(setup.playbook_loader.known(None, config)[0])} loaded")
    yield from (from_error("playbooks", problem) for problem in setup.playbook_loader.problems)
    yield from (from_error("daemon", line, "warn") for line in unloaded_edits(setup))
    yield from machine.examine_git()
    state = list(_catching_errors("state", machine.examine_state(config, ledger)))
    yield from state
    # Reading a damaged ledger would replace it, and the doctor changes nothing.
    usable = ledger if all(finding.level != "fail" for finding in state) else None
    listings = listings_in_use(setup, required=False) if usable else list(setup.listings().values())
    in_order, names = [], distinct_names((str(listing.path) for listing in listings), 200)
    for listing in listings:
        area = f"repo {names[str(listing.path)]}"
        # Its repo's findings stand for a worktree's. A fresh one lacks the checks' programs, and that is no fault.
        if listing.trusted_as != listing.path and str(listing.main) in names:
            examination = _examine_worktree(area, setup, listing)
        else:
            examination = _examine_listing(area, setup, listing, usable, repos, programs)
        findings = list(_catching_errors(area, examination))
        if all(finding.level == "ok" or finding.area != area for finding in findings):
            in_order.append(listing.main)
        yield from findings
    if not listings:
        yield warn("repos", "there are none to watch", "list them in the config; with none yet, `resolverd init DIR`")
    elif in_order:
        yield ok("repos", f"{count_checkouts(in_order)} in order")
    yield from _catching_errors("connect", examine_agent_hooks(listing.path for listing in listings))
    yield from _catching_errors("sandbox", examine_sandbox(config, repos))
    if config.temporal:
        # It brings in asyncio, and then the SDK.
        from resolverd.operations.doctor.workers import examine_workers

        yield from _catching_errors("temporal", examine_workers(config.temporal, repos))
    yield from machine.examine_watches(len(listings))
    yield from machine.examine_notifications(config)
    yield from _catching_errors("service", examine_service(manager_for(), setup, programs))
    yield from _catching_errors("origin", examine_origins(manager_for(), setup, repos))
    for repo in repos if checks and usable else ():
        area = f"repo {names[str(repo.path)]}"
        yield from _catching_errors(area, try_checks(area, repo, setup.state))
    if smoke and usable:
        yield from _catching_errors("smoke", _smoke(setup, ledger, repos))


def _examine_listing(
    area: str, setup: Setup, listing: Listing, ledger: Ledger | None, repos: list[Repo], programs: set[str]
) -> Iterator[Finding]:
    """Examines one repo. If reports can be resolved there, adds it to `repos` and what it runs to `programs`."""
    repo = setup.repo(listing)
    yield from examine_repo(area, setup, repo)
    yield from (from_error(area, line, "warn") for line in retention_warnings(setup, listing, repo, threading.Event()))
    if is_unwatched(setup, repo.path):
        yield warn(area, "nothing watches it", f"add it to `repos` in {setup.config.file}")
    if repo.trusted and repo.resolving:
        yield from keys_that_a_service_lacks(setup, repo) if is_installed(manager_for()) else ()
        repos.append(repo)
        programs.update(programs_needed(repo))
        yield from examine_fixers(repo, ledger) if ledger else ()


def _examine_worktree(area: str, setup: Setup, listing: Listing) -> Iterator[Finding]:
    if listing.path in setup.paused.repos:
        yield warn(area, "paused, so its reports wait", "resolverd resume")
    yield from examine_files(area, setup.repo(listing))


def _smoke(setup: Setup, ledger: Ledger, repos: list[Repo]) -> Iterator[Finding]:
    manager, daemons = manager_for(), live_daemons(setup.state)
    # The current repo is examined even if nothing watches it, but a report there would prove nothing.
    watched = setup.listings().keys() | daemon_listings(setup).keys()
    candidates = [repo for repo in repos if repo.path in watched and not setup.is_paused(repo.path)]
    if not daemons and not has_timer(manager):
        yield fail("smoke", "no daemon is running to take a report", f"start one with {how_to_start(manager)}")
    elif not candidates:
        yield fail("smoke", "no watched repo is trusted and unpaused", "resolverd trust REPO, or resolverd resume")
    else:
        yield from smoke_test(candidates, ledger, _DAEMON_TIMEOUT if daemons else _TIMER_TIMEOUT)


def _catching_errors(area: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except Exception as error:  # A doctor that stops at the first fault hides the rest.
        yield from_error(area, explain(error, area))
