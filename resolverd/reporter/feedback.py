"""What a reporter is told at once: whether a daemon will take its report, and any known answer."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.repos import Setup
from resolverd.errors import ResolverdError
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.folder.directories import RESOLVED
from resolverd.state.daemons import Daemon, daemons_elsewhere, live_daemons
from resolverd.state.known_answers import answers_in_short, index_archives
from resolverd.state.last_good import readable_setup, setup_of
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.worktrees import label_of, main_checkout


@dataclass(frozen=True, slots=True)
class Feedback:
    is_watched: bool
    is_paused: bool
    known_answer: str | None
    # Why no daemon will take the report, if none will.
    warning: str | None


def feedback_for(location: ReportLocation, config: str | None = None) -> Feedback:
    # The report is filed by now, so a broken config or ledger costs only the feedback.
    repo, own = location.repo, None
    with contextlib.suppress(ResolverdError, OSError):
        own = readable_setup(config)
    watcher = watcher_of(repo, own)
    setup, answer = watcher or own, None
    if setup:
        with contextlib.suppress(ResolverdError, OSError), contextlib.closing(Ledger(setup.state)) as ledger:
            # A daemon keeps the answers up to date by itself.
            if not watcher and (location.folder / RESOLVED).exists() and (listing := setup.listings().get(repo)):
                index_archives([setup.repo(listing)], ledger.history)
            answer = best_known_answer(ledger, location)
    name, whole = label_of(repo), main_checkout(repo) or repo
    warning = None if watcher else f"no daemon watches {name}; start one with `resolverd run {whole}`"
    if is_paused := bool(setup and setup.is_paused(repo)):
        warning = f"resolverd is paused in {name}; `resolverd resume` ends that"
    return Feedback(watcher is not None, is_paused, answer, warning)


def best_known_answer(ledger: Ledger, location: ReportLocation) -> str | None:
    return next(iter(answers_in_short(ledger, location.report, location.key)), None)


def watcher_of(repo: Path, own: Setup | None) -> Setup | None:
    """Returns the set-up of a daemon that watches the repo. Those with our own state_dir come first."""
    return _watcher(repo, live_daemons(own.state) if own else []) or _watcher(repo, daemons_elsewhere())


def _watcher(repo: Path, daemons: list[Daemon]) -> Setup | None:
    for daemon in daemons:
        with contextlib.suppress(ResolverdError, OSError):
            if repo in (setup := setup_of(daemon)).listings():
                return setup
    return None
